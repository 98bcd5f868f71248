#!/usr/bin/env python3
"""Times `offload run` beside a bare OpenCL program and DPC++, on Intel's CPU driver.

usage: run.py [numpy] [warm] [large] [chain] [scale]
"""

import json
import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from common import OFFLOAD, ROOT, Command, Env, driver, in_turn, lab, library, output, row, wall_ms

LAUNCHES = 200_000


def numpy(work: Path, env: Env) -> bool:
    """A kernel of dpnp's, called from the command line, against NumPy."""
    values = np.random.default_rng(1).uniform(-1.5, 1.5, 5000)
    np.save(work / "x.npy", values)
    kernel = "_ZTSN4dpnp6tensor7kernels3tan17tan_contig_kernelIddLh4ELh2EEE"
    shape = ["--range", "640", "--group", "128"]
    buffers = ["--buffer", f"x={work}/x.npy", "--buffer", "y=f64:5000"]
    call = ["--kernel", kernel, "--args", "x, y, 5000", "--save", f"y={work}/y.npy"]
    output([OFFLOAD, "run", library("_tensor_elementwise_impl"), *shape, *buffers, *call], env)
    error = np.max(np.abs(np.load(work / "y.npy") / np.tan(values) - 1))
    return row("dpnp's `tan` against NumPy", f"{error:.1e} relative", "1e-14", bool(error < 1e-14))


def extract(work: Path, file: Path, kernel: str, form: str) -> Path:
    """The file that holds one kernel's slice."""
    folder = work / f"{kernel}-{form}"
    output([OFFLOAD, "extract", file, "-o", folder, "--kernel", kernel, "--as", form])
    (written,) = folder.iterdir()
    return written


def whole_process(env: Env, *commands: Command) -> list[float]:
    """Median milliseconds of each command, once caches are warm."""
    for command in commands:
        wall_ms(command, env)
    return in_turn(60, *(partial(wall_ms, command, env) for command in commands))


def warm(work: Path, env: Env) -> bool:
    """A saxpy from the cache, against loading and launching the same binary and nothing else."""
    sample, floor, binary = ROOT / "images/image.bin", lab("peers") / "floor", work / "saxpy.bin"
    output([floor, "build", extract(work, sample, "Saxpy", "spirv"), "_ZTS5Saxpy", binary], env)
    flags = "--kernel Saxpy --range 256 --buffer x=f32:256 --buffer y=f32:256 --args y,2,x".split()
    ours, bare = whole_process(
        env, [OFFLOAD, "run", sample, *flags], [floor, "run", binary, "_ZTS5Saxpy"]
    )
    measured = f"{ours:.1f} ms against {bare:.1f} ms: {ours / bare:.2f}×"
    return row("Warm run against `floor run`", measured, "at most 1.1×", ours <= 1.1 * bare)


def large(work: Path, env: Env) -> bool:
    """One kernel from ggml-sycl, against the same kernel in a file of its own."""
    kernel, ggml = "scale_f32_sycl", library("libggml-sycl")
    flags = f"--kernel {kernel} --range 256 --group 256 --buffer x=f32:256 --args x,x,2,0,256"
    files = [ggml, extract(work, ggml, kernel, "syclbin")]
    commands: list[Command] = [[OFFLOAD, "run", file, *flags.split()] for file in files]
    inside, alone = whole_process(env, *commands)
    extra = inside - alone
    return row("Extra time in a 94 MB library", f"{extra:.1f} ms", "under 20 ms", extra < 20)


def bump_job(path: Path, lanes: int, rounds: int, unrolled: bool) -> Path:
    """The launches of `peers/chain.cpp`, with its own kernel, as a job."""
    buffers = ", ".join(f"b{lane}: {{ type: i32, shape: [16] }}" for lane in range(lanes))
    steps = [f"{{ kernel: Bump, range: [16], args: [{{ accessor: b{n} }}] }}" for n in range(lanes)]
    steps = steps * rounds if unrolled else [f"{{ repeat: {rounds}, steps: [{', '.join(steps)}] }}"]
    steps.append(f"expect: {{ buffer: b{lanes - 1}, value: {rounds} }}")
    lines = [f"image: {lab('peers') / 'chain'}", f"buffers: {{ {buffers} }}", "steps:"]
    path.write_text("\n  - ".join(["\n".join(lines), *steps]))
    return path


def chain(work: Path, env: Env) -> bool:
    """Microseconds for each tiny launch."""

    def ours(job: Path) -> float:
        report = json.loads(output([OFFLOAD, "run", job, "--json"], env))
        return float(report["jobs"][0]["run_ms"]) * 1e3 / LAUNCHES

    def peer(*command: str | Path) -> float:
        return float(output(command, env))

    peers, met = lab("peers"), True
    for lanes, what in [(1, "Launch in a chain"), (64, "Launch over 64 buffers")]:
        sizes = [str(LAUNCHES), str(lanes)]
        us, floor, dpcpp = in_turn(
            11,
            partial(ours, bump_job(work / "chain.yaml", lanes, LAUNCHES // lanes, unrolled=False)),
            partial(peer, peers / "floor", "chain", *sizes),
            partial(peer, peers / "chain", *sizes),
        )
        measured = f"{us:.2f} µs against {floor:.2f} µs: {us / floor:.2f}×"
        met &= row(f"{what}, against `floor chain`", measured, "at most 1.1×", us <= 1.1 * floor)
        measured = f"{us:.2f} µs against {dpcpp:.2f} µs: {dpcpp / us:.2f}× faster"
        met &= row(f"{what}, against DPC++", measured, "1.5× faster", dpcpp >= 1.5 * us)
    return met


def scale(work: Path, env: Env) -> bool:
    """A job of 100,000 steps against one of 10,000, each written out."""

    def megabytes(command: Command) -> float:
        process = subprocess.Popen(command, env=env, stdout=subprocess.DEVNULL)
        return os.wait4(process.pid, 0)[2].ru_maxrss / 1024

    jobs = [bump_job(work / f"{n}.yaml", 10, n // 10, unrolled=True) for n in (10_000, 100_000)]
    commands: list[Command] = [[OFFLOAD, "run", job] for job in jobs]
    times = in_turn(7, *(partial(wall_ms, command, env) for command in commands))
    met = True
    for unit, (short, long) in [("ms", times), ("MB", [megabytes(one) for one in commands])]:
        measured = f"{long:.0f} {unit} against {short:.0f} {unit}: {long / short:.1f}×"
        met &= row("100,000 steps against 10,000", measured, "at most 11×", long <= 11 * short)
    return met


def main() -> int:
    """Runs the parts that the command line names, or all."""
    parts = {part.__name__: part for part in (numpy, warm, large, chain, scale)}
    with tempfile.TemporaryDirectory() as work:
        env = driver("intel") | {"OFFLOAD_CACHE_DIR": f"{work}/cache"}
        results = [parts[name](Path(work), env) for name in sys.argv[1:] or parts]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
