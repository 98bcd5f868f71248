"""Writes the eight jobs, with expected sums that NumPy computes in double precision."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Result = Callable[[Array], Array]
N, GROUP, GROUPS, SIDE, BODIES, COLUMNS = 1 << 26, 256, 4096, 1536, 1 << 15, 4096
SUMS, SAMPLES = 16, 256


def mix(x: Array) -> Array:
    x = (x ^ x >> 16) * np.uint32(0x9E3779B1)
    x = (x ^ x >> 15) * np.uint32(0x85EBCA77)
    return np.asarray(x ^ x >> 16)


def pattern(index: Array, seed: int) -> Array:
    return mix(index.astype(np.uint32) + np.uint32(seed)) >> 24


def unit(index: Array, seed: int = 1) -> Array:
    return pattern(index, seed) / 256


def dot(at: Array) -> Array:
    lanes = (np.arange(0, N, GROUPS * GROUP)[:, None] + np.arange(GROUP)).ravel()
    return np.array([unit(lanes + g * GROUP) @ unit(lanes + g * GROUP, 2) for g in at])


def matmul(at: Array) -> Array:
    k, rows, columns = np.arange(SIDE), at[:, None] // SIDE, at[:, None] % SIDE
    return np.asarray((unit(rows * SIDE + k) * unit(k * SIDE + columns, 2)).sum(axis=1))


def stencil(at: Array) -> Array:
    edge = (
        np.isin(at >> 18, [0, 255]) | np.isin(at >> 9 & 511, [0, 511]) | np.isin(at & 511, [0, 511])
    )
    around = sum(unit(at + step) + unit(at - step) for step in (1, 512, 512 * 512))
    return np.where(edge, unit(at), 0.4 * unit(at) + 0.1 * around)


def nbody(at: Array) -> Array:
    bodies = unit(np.arange(4 * BODIES)).reshape(-1, 4)

    def force(body: int) -> Array:
        apart = bodies[:, :3] - bodies[body, :3]
        return np.append(bodies[:, 3] * ((apart**2).sum(axis=1) + 0.01) ** -1.5 @ apart, 0)

    return np.array([force(i // 4)[i % 4] for i in at])


def histogram(at: Array) -> Array:
    parts = (pattern(np.arange(start, start + N // 64), 1) for start in range(0, N, N // 64))
    return np.sum([np.bincount(part, minlength=256) for part in parts], axis=0)[at]  # type: ignore[no-any-return]


def scan(at: Array) -> Array:
    return np.array([pattern(np.arange(i - i % GROUP, i + 1), 1).sum() for i in at])


def softmax(at: Array) -> Array:
    rows = (at - at % COLUMNS)[:, None] + np.arange(COLUMNS)
    return np.asarray(np.exp(unit(at)) / np.exp(unit(rows)).sum(axis=1))


def local(kind: str, count: int) -> str:
    return f"{{ local_accessor: {{ type: {kind}, shape: [{count}] }} }}"


def write(
    name: str, kind: str, inputs: list[int], count: int, launch: str, result: Result, tolerance: str
) -> None:
    at = (mix(np.arange(SUMS * SAMPLES, dtype=np.uint32)) % count).astype(np.int64)
    sums = ", ".join(f"{value:.10g}" for value in result(at).reshape(SUMS, SAMPLES).sum(axis=1))
    cxx, scale = ("float", 1 / 256) if kind == "f32" else ("unsigned int", 1)
    sizes = dict(zip("ab", inputs, strict=False))
    lines = ["image: kernels.so", "buffers:"]
    lines += [
        f"  {b}: {{ type: {kind}, shape: [{n}] }}"
        for b, n in {**sizes, "out": count, "sums": SUMS}.items()
    ]
    lines += ["steps:"]
    lines += [
        f'  - {{ kernel: "Pattern<{cxx}>", range: [{n}], group: [{GROUP}], '
        f"args: [{b}, {seed}, {scale}] }}"
        for seed, (b, n) in enumerate(sizes.items(), 1)
    ]
    lines += [
        f"  - {{ kernel: {name}, {launch} }}",
        f'  - {{ kernel: "Digest<{cxx}>", range: [{SUMS}], group: [{SUMS}], '
        f"args: [sums, out, {count}] }}",
        f"  - expect: {{ buffer: sums, data: [{sums}]{tolerance} }}",
    ]
    Path(__file__).with_name(f"{name.lower()}.yaml").write_text("\n".join(lines) + "\n")


def line(items: int, args: str) -> str:
    return f"range: [{items}], group: [{GROUP}], args: [out, {args}]"


CLOSE = ", rtol: 1.0e-5"
TILES = f"{local('f32', 256)}, {local('f32', 256)}"
write("Triad", "f32", [N, N], N, line(N, "a, b, 3.0"), lambda at: unit(at) + 3 * unit(at, 2), CLOSE)
write(
    "Dot",
    "f32",
    [N, N],
    GROUPS,
    line(GROUPS * GROUP, f"a, b, {N}, {local('f32', GROUP)}"),
    dot,
    CLOSE,
)
write(
    "MatMul",
    "f32",
    [SIDE**2] * 2,
    SIDE**2,
    f"range: [{SIDE}, {SIDE}], group: [16, 16], args: [out, a, b, {SIDE}, {TILES}]",
    matmul,
    CLOSE,
)
write(
    "Stencil",
    "f32",
    [N],
    N,
    "range: [256, 512, 512], group: [1, 8, 32], args: [out, a, 256, 512, 512]",
    stencil,
    CLOSE,
)
write(
    "NBody",
    "f32",
    [4 * BODIES],
    4 * BODIES,
    line(BODIES, f"a, {BODIES}, {local('f32', 4 * GROUP)}"),
    nbody,
    ", atol: 10",
)
write(
    "Histogram",
    "u32",
    [N],
    256,
    line(GROUPS * GROUP, f"a, {N}, {local('u32', 256)}"),
    histogram,
    "",
)
write("Scan", "u32", [N], N, line(N, f"a, {local('u32', 8)}"), scan, "")
write(
    "Softmax",
    "f32",
    [N],
    N,
    line(N // COLUMNS * GROUP, f"a, {COLUMNS}, {local('f32', 8)}"),
    softmax,
    CLOSE,
)
