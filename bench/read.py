#!/usr/bin/env python3
"""Checks `inspect` and `extract` against the compiler's own tools, and times them.

usage: read.py [equal] [summary] [extract] [small] [json] [scale] [lookup]
"""

import json
import re
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from common import OFFLOAD, ROOT, Command, driver, in_turn, lab, library, output, row, wall_ms

ROUNDS = 9
SAMPLES = ROOT / "images"
GGML = "libggml-sycl"
TIMED = [GGML, "libmkl_sycl_rng", "libmkl_sycl_blas"]
# The corpus is pinned, so these are fixed.
COUNTS = {
    GGML: {"images": 255, "kernels": 6794},
    "libmkl_sycl_rng": {"images": 5204, "compressed": 3690},
    "libmkl_sycl_blas": {"images": 3708, "compressed": 2484},
    "_tensor_reductions_impl": {"images": 3744, "kernels": 3744},
}
HEAP_MB = 150

Results = Iterator[bool]


def tool(name: str) -> Path:
    return lab("intel") / "bin/compiler" / name


def inspect(path: Path, *flags: str) -> dict[str, Any]:
    report = json.loads(output([OFFLOAD, "inspect", path, "--json", *flags]))
    return dict(report["files"][0])


def ours_extract(path: Path, folder: Path) -> Command:
    return [OFFLOAD, "extract", path, "-o", folder]


def peer_extract(path: Path, folder: Path) -> Command:
    return [tool("clang-offload-extract"), "-q", f"--stem={folder}/image", path]


def in_empty_folder(work: Path, command: Callable[[Path], Command]) -> tuple[float, bool, Path]:
    """Runs a command that writes files. Gives its time, whether it succeeded, and the folder."""
    folder = work / "out"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    arguments = command(folder)
    start = time.perf_counter()
    finished = subprocess.run(arguments, check=False, capture_output=True)
    return (time.perf_counter() - start) * 1e3, finished.returncode == 0, folder


def writing_ms(work: Path, command: Callable[[Path], Command]) -> float:
    milliseconds, succeeded, _ = in_empty_folder(work, command)
    if not succeeded:
        sys.exit(f"failed: {command(work)}")
    return milliseconds


def written(work: Path, command: Callable[[Path], Command]) -> Counter[bytes]:
    _, _, folder = in_empty_folder(work, command)
    return Counter(path.read_bytes() for path in folder.iterdir())


def symbols(path: Path) -> Counter[str]:
    images = inspect(path)["images"]
    return Counter(kernel["symbol"] for image in images for kernel in image["kernels"])


def equal(work: Path) -> Results:
    for name, expected in COUNTS.items():
        total = inspect(library(name), "--summary")["targets"][0]
        found = {key: total[key] for key in expected}
        text = ", ".join(f"{count} {key}" for key, count in found.items())
        yield row(f"Counts in {name}", text, "equal", found == expected)
        _, _, folder = in_empty_folder(work, partial(ours_extract, library(name)))
        listed, defined = symbols(library(name)), symbols(folder)
        what = f"Kernels of {name} against its SPIR-V's entry points"
        yield row(what, f"{listed.total()} against {defined.total()}", "equal", listed == defined)
    for path in [*map(library, TIMED), SAMPLES / "image.bin", SAMPLES / "image-aot.bin"]:
        ours = written(work, partial(ours_extract, path))
        # The peer reads past the end of a compressed image, so only its plain ones count.
        theirs = written(work, partial(peer_extract, path))
        plain = Counter({code: n for code, n in theirs.items() if code[:4] != b"\x28\xb5\x2f\xfd"})
        expected_plain = sum(not image["compression"] for image in inspect(path)["images"])
        same = (plain & ours).total()
        what = f"Bytes of {path.name} against `clang-offload-extract`"
        yield row(what, f"{same} of {expected_plain} plain images", "equal", same == expected_plain)
    yield from equal_bundles(work)
    yield from equal_syclbins(work)


def equal_bundles(work: Path) -> Results:
    bundler = tool("clang-offload-bundler")
    for name in ["store.bundle", "store-1.ccob", "store-2.ccob", "fat.o", "fat-spirv.o"]:
        path = SAMPLES / "formats" / name
        source = [f"--type={'o' if name.endswith('.o') else 'bc'}", f"--input={path}"]
        (target,) = re.findall(r"sycl-\S+", output([bundler, "--list", *source]))
        output([bundler, "--unbundle", *source, f"--targets={target}", f"--output={work}/peer"])
        same = list(written(work, partial(ours_extract, path))) == [(work / "peer").read_bytes()]
        what = f"Bytes of {name} against `clang-offload-bundler`"
        yield row(what, "same" if same else "differ", "equal", same)


def equal_syclbins(work: Path) -> Results:
    """`syclbin-dump` prints the size of the code, and not its bytes."""
    kernel = inspect(library(GGML))["images"][0]["kernels"][0]["id"]
    output([*ours_extract(library(GGML), work / "slice"), "--as", "syclbin", "--kernel", kernel])
    for path in [SAMPLES / "image.syclbin", *(work / "slice").iterdir()]:
        command = [lab("intel") / "bin/syclbin-dump", path]
        dump = subprocess.run(command, env=driver("intel"), check=True, capture_output=True).stdout
        theirs = [int(size) for size in re.findall(rb"Binary blob of (\d+) bytes", dump)]
        ours = [image["size"] for image in inspect(path)["images"]]
        yield row(
            f"Sizes in {path.name} against `syclbin-dump`", str(ours), "equal", ours == theirs
        )


def faster(what: str, ours: float, peer: float, target: float) -> bool:
    measured = f"{peer / ours:.1f}× ({ours:.1f} ms against {peer:.1f} ms)"
    return row(what, measured, f"{target}×", peer / ours >= target)


def summary(work: Path) -> Results:
    def peer_ms(path: Path) -> float:
        """On compressed images it ends with an error, after writing what it can."""
        return in_empty_folder(work, partial(peer_extract, path))[0]

    for name in TIMED:
        command: Command = [OFFLOAD, "inspect", "--summary", library(name)]
        ours, peer = in_turn(ROUNDS, partial(wall_ms, command), partial(peer_ms, library(name)))
        yield faster(f"`inspect --summary` of {name}", ours, peer, 3)


def extract(work: Path) -> Results:
    commands = [partial(command, library(GGML)) for command in (ours_extract, peer_extract)]
    ours, peer = in_turn(ROUNDS, *(partial(writing_ms, work, command) for command in commands))
    yield faster(f"`extract` of {GGML}", ours, peer, 1.5)


def small(work: Path) -> Results:
    sample = SAMPLES / "image.bin"
    commands: dict[str, Command] = {
        "inspect": ["inspect", sample],
        "inspect --yaml": ["inspect", sample, "--yaml"],
        "inspect --kernel": ["inspect", sample, "--kernel", "Saxpy"],
        "size": ["size", sample],
        "check": ["check", sample],
        "diff": ["diff", sample, sample],
        "cache stats": ["cache", "stats", "--cache-dir", work / "cache"],
        "completions": ["completions", "bash"],
    }
    for form in ["raw", "spirv", "syclbin", "opencl-c"]:
        commands[f"extract --as {form}"] = ["extract", sample, "-o", work / form, "--as", form]
    times = in_turn(ROUNDS, *(partial(wall_ms, [OFFLOAD, *rest]) for rest in commands.values()))
    slowest, name = max(zip(times, commands, strict=True))
    what = f"Slowest of {len(commands)} commands on a small file"
    yield row(what, f"{slowest:.1f} ms (`{name}`)", "10 ms", slowest < 10)


def fits(command: Command, megabytes: int) -> bool:
    """Whether it runs with that much private writable memory: its heap, stacks and data."""
    cap = partial(resource.setrlimit, resource.RLIMIT_DATA, (megabytes * 10**6,) * 2)
    quiet = subprocess.DEVNULL
    # No environment: with RUST_BACKTRACE, a process that is out of memory can hang printing one.
    finished = subprocess.run(
        command, check=False, env={}, stdout=quiet, stderr=quiet, preexec_fn=cap
    )
    return finished.returncode == 0


def full_json(_: Path) -> Results:
    files = json.loads(output([OFFLOAD, "inspect", "--summary", "--json", *corpus()]))["files"]
    paths = [Path(file["path"]) for file in files if file["targets"]]
    commands: list[Command] = [[OFFLOAD, "inspect", "--json", path] for path in paths]
    times = in_turn(3, *(partial(wall_ms, command) for command in commands))
    slowest, path = max(zip(times, paths, strict=True))
    what = f"`inspect --json` of {len(paths)} corpus libraries"
    yield row(f"{what}: slowest", f"{slowest:.0f} ms ({path.name})", "500 ms", slowest < 500)
    caps = range(5, 2 * HEAP_MB, 5)
    heap = caps[0]
    for command in commands:
        if not fits(command, heap):
            heap = caps[min(bisect_left(caps, True, key=partial(fits, command)), len(caps) - 1)]
    yield row(f"{what}: heap", f"all fit in {heap} MB", f"{HEAP_MB} MB", heap <= HEAP_MB)


def corpus() -> list[Path]:
    return sorted(lab("corpus").rglob("*.so*"))


def linked_library(work: Path, images: int, kernels: int) -> Path:
    """A library from DPC++'s wrapper, whose images each list `kernels` kernels with masks."""
    folder = work / f"{images}x{kernels}"
    folder.mkdir()
    rows = ["[Code|Properties|Symbols]"]
    for image in range(images):
        names = [f"_ZTSZ6launchILi{image}ELi{n}EEvPfEUlvE_" for n in range(kernels)]
        masks = "".join(f"{name}=2|DAAAAAAAAAQA\n" for name in names)
        (folder / f"{image}.sym").write_text("\n".join(names) + "\n")
        (folder / f"{image}.prop").write_text(f"[SYCL/kernel param opt]\n{masks}")
        code = SAMPLES / "formats/table/store_1.spv"
        rows.append(f"{code}|{folder}/{image}.prop|{folder}/{image}.sym")
    (folder / "table").write_text("\n".join(rows) + "\n")
    flags = ["-host=x86_64-unknown-linux-gnu", "-kind=sycl", "-target=spir64", "-batch"]
    output([tool("clang-offload-wrapper"), *flags, folder / "table", "-o", folder / "wrapper.bc"])
    output([tool("clang"), "-fPIC", "-c", folder / "wrapper.bc", "-o", folder / "wrapper.o"])
    output(["cc", "-shared", folder / "wrapper.o", "-o", folder / "library.so"])
    return folder / "library.so"


def scale(work: Path) -> Results:
    for what, shapes in {
        "images": [(1000, 1), (10_000, 1)],
        "kernels": [(1, 3000), (1, 30_000)],
    }.items():
        paths = [linked_library(work, *shape) for shape in shapes]
        for flags in [["--summary"], ["--json"], []]:
            commands: list[Command] = [[OFFLOAD, "inspect", path, *flags] for path in paths]
            few, many = in_turn(ROUNDS, *(partial(wall_ms, command) for command in commands))
            measured = f"{many / few:.1f}× ({few:.1f} ms to {many:.1f} ms)"
            name = " ".join(["inspect", *flags])
            yield row(f"Ten times the {what}, `{name}`", measured, "12×", many / few <= 12)


def lookup(_: Path) -> Results:
    """`run` opens the file and finds its kernel this way."""
    kernels = [kernel for image in inspect(library(GGML))["images"] for kernel in image["kernels"]]
    # The hardest case: one of the thousands of instances of a template.
    kernel = max(kernels, key=lambda kernel: int(kernel["short"].partition("#")[2] or 0))
    keys = ["symbol", "name", "short", "id"]
    find: Command = [OFFLOAD, "inspect", "--summary", library(GGML), "--kernel"]
    times = in_turn(ROUNDS, *(partial(wall_ms, [*find, kernel[key]]) for key in keys))
    measured = ", ".join(f"{key} {ms:.1f} ms" for key, ms in zip(keys, times, strict=True))
    yield row(f"Whole process that finds a kernel of {GGML}", measured, "20 ms", max(times) < 20)


PARTS = {
    "equal": equal,
    "summary": summary,
    "extract": extract,
    "small": small,
    "json": full_json,
    "scale": scale,
    "lookup": lookup,
}

if __name__ == "__main__":
    results: list[bool] = []
    for part in sys.argv[1:] or PARTS:
        with tempfile.TemporaryDirectory() as temporary:
            results.extend(PARTS[part](Path(temporary)))
    sys.exit(0 if all(results) else 1)
