#!/usr/bin/env python3
"""The targets of the cache and of `offload build`.

usage: bench/cache.py [dpcpp | pool | faulty | imports | stress | large]...
"""

import contextlib
import json
import os
import random
import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from common import (
    LAB,
    OFFLOAD,
    ROOT,
    Command,
    Env,
    driver,
    in_turn,
    lab,
    library,
    output,
    row,
    wall_ms,
)

IMAGES = ROOT / "images"
HANG_SECONDS = 120
POOL_KERNELS = 500
PROCESSES = 16
KILLS = 200


def environment(cache: Path, **more: str) -> dict[str, str]:
    return {**driver("intel"), "OFFLOAD_CACHE_DIR": str(cache), **more}


def attempt(command: Command, env: Env) -> subprocess.CompletedProcess[str]:
    """Runs a command that may fail, but must not hang."""
    return subprocess.run(
        command, env=env, capture_output=True, text=True, check=False, timeout=HANG_SECONDS
    )


def report(*args: str | Path, env: Env) -> dict[str, Any]:
    """The JSON report of an `offload` command, whatever its exit code."""
    command: Command = [OFFLOAD, *args, "--json"]
    return dict(
        json.loads(subprocess.run(command, env=env, capture_output=True, check=False).stdout)
    )


def scaled(scale: int) -> Command:
    """A run whose program depends on `scale`, and that fails on any wrong result."""
    return [OFFLOAD, "run", IMAGES / "image.bin", "--kernel", "Scale", "--range", "8",
            "--buffer", "y=f32:8:1", "--args", "{accessor: y}", "--spec", f"scale={scale}",
            "--print", "y"]  # fmt: skip


def is_right(done: subprocess.CompletedProcess[str], scale: int) -> bool:
    return done.returncode == 0 and done.stdout.count(str(scale)) >= 8


@dataclass
class Application:
    path: Path
    release: str
    spec: tuple[str, ...] = ()

    def first_run(self, work: Path) -> tuple[bool, list[float]]:
        """Whether it compiles nothing and prints the same, and its times: cold, on its first run
        from our entries, and from entries that DPC++ wrote itself, which is the best possible."""
        prefix = lab(self.release)
        cold = {
            **os.environ,
            "LD_LIBRARY_PATH": str(prefix / "lib"),
            "OCL_ICD_VENDORS": str(prefix / "etc/OpenCL/vendors"),
        }
        filled, fresh = Path(tempfile.mkdtemp(dir=work)), work / "fresh"
        built = report("build", self.path, "--sycl-cache", filled, *self.spec, env=cold)
        ours = {**cold, **built["environment"], "SYCL_CACHE_DIR": str(fresh)}
        theirs = {**ours, "SYCL_CACHE_DIR": tempfile.mkdtemp(dir=work)}

        def run(env: Env) -> tuple[subprocess.CompletedProcess[str], float]:
            shutil.rmtree(fresh, ignore_errors=True)
            shutil.copytree(filled, fresh)
            start = time.perf_counter()
            done = attempt([self.path], env)
            done.check_returncode()
            return done, (time.perf_counter() - start) * 1e3

        traced = run({**ours, "SYCL_CACHE_TRACE": "1"})[0]
        trace = traced.stderr + traced.stdout
        hit = "using cached device binary" in trace and "has been cached" not in trace
        same = run(ours)[0].stdout == run(cold)[0].stdout
        run(theirs)
        times = in_turn(5, lambda: run(cold)[1], lambda: run(ours)[1], lambda: run(theirs)[1])
        return hit and same, times


def applications(work: Path) -> list[Application]:
    found = [
        Application(IMAGES / f"{name}.bin", "intel")
        for name in ("image", "image-O0", "image-compressed", "image-debug")
    ]
    for release in ("2022.2.0", "2024.2.1"):
        for level in ("O2", "O0"):
            found.append(
                Application(IMAGES / f"image-{release[:6]}-{level}.bin", f"dpcpp-{release}")
            )
    for release in ("2022.2.0", "2024.2.1", ""):
        path = work / f"constant-{release[:6] or '2025.3'}"
        source = ROOT / "bench/programs/constant.cpp"
        output(
            [LAB, "icpx", "-fsycl", "-w", "-O2", source, "-o", path],
            {**os.environ, "DPCPP": release},
        )
        spec = ("--spec", "scale=80", "--spec", "pair=[3, 1.5]")
        found.append(Application(path, f"dpcpp-{release}" if release else "intel", spec))
    return found


def dpcpp(work: Path) -> bool:
    """Unmodified programs, on their first run after `build --sycl-cache`."""
    hits, ratios = [], []
    for application in applications(work):
        hit, (cold_ms, first_ms, own_ms) = application.first_run(work)
        hits.append(hit)
        ratios.append(cold_ms / first_ms)
        print(
            f"  {application.path.name}: {'hit' if hit else 'MISS'}; {cold_ms:.0f} ms cold, "
            f"{first_ms:.0f} ms first, {own_ms:.0f} ms from DPC++'s own entries"
        )
    # These compile little or nothing when cold, so they are checked but not timed against a target.
    for name in ("image-aot", "importer", "globals", "output"):
        hits.append(Application(IMAGES / f"{name}.bin", "intel").first_run(work)[0])
    mean = statistics.geometric_mean(ratios)
    speed = f"{mean:.1f}x, from {min(ratios):.1f}x to {max(ratios):.1f}x"
    return row(
        "First runs that compile nothing and print the same",
        f"{sum(hits)} of {len(hits)}", "all", all(hits),
    ) & row("First run against a cold one, geometric mean", speed, "5x", mean >= 5)  # fmt: skip


def clocks() -> tuple[float, float]:
    """Wall time, and the processor time of all finished children."""
    times = os.times()
    return times.elapsed, times.children_user + times.children_system


def pool(work: Path) -> bool:
    """`build` against one bare process for each image."""
    env = environment(work / "cache")
    file = library("_tensor_reductions_impl")
    images = [i for i in report("inspect", file, env=env)["files"][0]["images"] if i["kernels"]]
    chosen = random.Random(0).sample(images, POOL_KERNELS)
    output([OFFLOAD, "extract", file, "-o", work / "images"])
    floor = lab("peers") / "floor"

    start = clocks()
    for image in chosen:
        kernel = image["kernels"][0]["symbol"]
        module = work / "images" / f"image-{image['index']}.spv"
        command: Command = [floor, "build", module, kernel, work / "out.bin"]
        attempt(command, env).check_returncode()
    middle = clocks()
    kernels = [f"--kernel={image['kernels'][0]['id']}" for image in chosen]
    built = report("build", file, "-j", "2", "--keep-going", *kernels, env=env)
    end = clocks()

    floor_s, ours_s = middle[0] - start[0], end[0] - middle[0]
    measured = (
        f"{floor_s / ours_s:.2f}x: {ours_s:.1f} s against {floor_s:.1f} s "
        f"(CPU {end[1] - middle[1]:.1f} s against {middle[1] - start[1]:.1f} s); "
        f"{built['built']} built, {built['identical']} identical, {built['skipped']} skipped"
    )
    met = built["ok"] and floor_s >= 2 * ours_s
    return row(f"`build` of {POOL_KERNELS} dpnp kernels against `floor build`", measured, "2x", met)


def faulty(work: Path) -> bool:
    """One kernel of twenty cannot be built, and a worker is killed in the middle of the others."""
    env = environment(work / "cache")
    command: Command = [OFFLOAD, "build", IMAGES / "ahead/twenty.so", "--json"]
    with subprocess.Popen(
        command, env=env, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as supervisor:
        while not (work / "cache").exists():
            time.sleep(0.001)
        children = Path(f"/proc/{supervisor.pid}/task/{supervisor.pid}/children")
        os.kill(int(children.read_text().split()[0]), signal.SIGKILL)
        built = json.loads(supervisor.communicate()[0])
    named = [failure["name"] for failure in built["failures"]]
    cached = report("cache", "stats", env=env)["entries"]
    measured = f"names {', '.join(named)}; {cached} cached"
    met = named == ["Step<13>"] and cached == 19
    return row("One bad kernel of twenty, and a killed worker", measured, "named; 19 cached", met)


def imports(work: Path) -> bool:
    """Some of these kernels import `bfloat16` conversions."""
    env = environment(work / "cache")
    built = report("build", library("libggml-sycl"), "--kernel", "*get_rows*", env=env)
    done = built["built"] + built["identical"]
    measured = f"{done} of {built['kernels']}"
    return row("ggml-sycl's `get_rows` kernels", measured, "all", done == built["kernels"] > 0)


def damage(cache: Path, rng: random.Random) -> None:
    """Truncates one of the cache's files, or flips a bit of it."""
    with contextlib.suppress(OSError, IndexError, ValueError):
        files = [path for path in cache.rglob("*") if path.is_file()]
        with rng.choice(files).open("r+b") as file:
            data = file.read()
            at = rng.randrange(len(data))
            if rng.random() < 0.5:
                file.truncate(at)
            else:
                file.seek(at)
                file.write(bytes([data[at] ^ 1 << rng.randrange(8)]))


def churn(seed: int, kills: int, cache: Path, env: Env) -> Counter[str]:
    """Runs, builds, prunes, clears and damages at random, until it has killed `kills` commands."""
    rng = random.Random(seed)
    counts: Counter[str] = Counter()
    while counts["kills"] < kills:
        scale = rng.randrange(7001, 7007)
        build: Command = [OFFLOAD, "build", IMAGES / "image.bin", "--kernel", "Scale",
                          "--kernel", "Saxpy", "--spec", f"scale={scale}"]  # fmt: skip
        others: list[Command] = [
            build,
            [OFFLOAD, "cache", "prune", "--max-size", "20KB"],
            [OFFLOAD, "cache", "clear"],
        ]
        command = rng.choices([scaled(scale), *others], weights=[12, 4, 1, 1])[0]
        if rng.random() < 0.2:
            damage(cache, rng)
        with subprocess.Popen(
            command, env=env, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
        ) as process:
            doomed = rng.random() < 0.6
            try:
                out, errors = process.communicate(
                    timeout=rng.uniform(0, 2) if doomed else HANG_SECONDS
                )
            except subprocess.TimeoutExpired:
                process.kill()
                counts["kills" if doomed else "hangs"] += 1
                continue
        done = subprocess.CompletedProcess(command, process.returncode, out, errors)
        good = is_right(done, scale) if command[1] == "run" else done.returncode == 0
        counts["finished" if good else "failed"] += 1
        if not good:
            print(f"  {done}")
    return counts


def on_small_disk(work: Path, setup: str) -> bool:
    """Whether two runs are right with their cache on a 64 KiB disk that `setup` has spoilt."""
    disk = work / "disk"
    disk.mkdir(exist_ok=True)
    script = f'mount -t tmpfs -o size=64k,mode=700 none "$0" && {{ {setup}; "$@" && "$@"; }}'
    command: Command = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, disk]
    return is_right(attempt([*command, *scaled(7001)], environment(disk)), 7001)


def stress(work: Path) -> bool:
    """Many processes on one small cache, with kills and damage; then disks that take no writes."""
    cache = work / "cache"
    env = environment(cache, OFFLOAD_CACHE_MAX_SIZE="60KB")
    each = -(-KILLS // PROCESSES)
    with ThreadPoolExecutor(PROCESSES) as threads:
        counts = sum(
            threads.map(lambda seed: churn(seed, each, cache, env), range(PROCESSES)),
            Counter[str](),
        )
    disks = [
        on_small_disk(work, 'cat /dev/zero >"$0/full"'),
        on_small_disk(work, 'head -c 56k /dev/zero >"$0/nearly-full"'),
        on_small_disk(work, 'mount -o remount,ro "$0"'),
    ]
    measured = ", ".join(f"{counts[key]} {key}" for key in ("finished", "kills", "failed", "hangs"))
    target = "no wrong result, failure or hang"
    return row(
        f"{PROCESSES} processes on one cache",
        measured,
        target,
        counts["failed"] + counts["hangs"] == 0,
    ) & row(
        "Runs on a full, nearly full and read-only disk", f"{sum(disks)} of 3", "all", all(disks)
    )


def pad(cache: Path, entries: int) -> None:
    """Adds the two files of each of `entries`, under random keys. No run reads them."""
    rng = random.Random(entries)
    for _ in range(entries):
        for kind in ("kernel", "program"):
            key = rng.randbytes(16).hex()
            (cache / key[:2]).mkdir(mode=0o700, exist_ok=True)
            (cache / key[:2] / f"{key}.{kind}").touch(mode=0o600)


def large(work: Path) -> bool:
    """A warm run in a large cache against one in a small cache."""
    small, big = environment(work / "small"), environment(work / "big")
    for env, entries in ((small, 10), (big, 100_000)):
        output(scaled(7001), env)
        pad(Path(env["OFFLOAD_CACHE_DIR"]), entries - 1)
    os.sync()
    run = scaled(7001)
    small_ms, big_ms = in_turn(41, lambda: wall_ms(run, small), lambda: wall_ms(run, big))
    warm = report("cache", "stats", env=big)["misses"] == 1
    measured = f"{big_ms / small_ms:.2f}x: {big_ms:.1f} ms against {small_ms:.1f} ms"
    met = warm and big_ms <= 1.1 * small_ms
    return row("A warm run with 100,000 entries against 10", measured, "at most 1.1x", met)


PARTS: list[Callable[[Path], bool]] = [dpcpp, pool, faulty, imports, stress, large]


def main() -> int:
    parts = {part.__name__: part for part in PARTS}
    names = sys.argv[1:] or list(parts)
    if not set(names) <= set(parts):
        print(__doc__, file=sys.stderr)
        return 2
    met = True
    for name in names:
        with tempfile.TemporaryDirectory() as work:
            met &= parts[name](Path(work))
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
