#!/usr/bin/env python3
"""The compiler from SPIR-V to OpenCL C, on shipped libraries and on other drivers.

    lower.py corpus      the share of each library's kernels that lower and that clang accepts
    lower.py time        the time to lower a kernel against the driver's time to build it
    lower.py oclgrind    the samples under Oclgrind, and a kernel that overruns its buffer
    lower.py cases       the recorded dpnp jobs on each CPU driver

With no argument it runs `time` and `oclgrind`; the others take some minutes.
"""

import json
import os
import random
import re
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from common import OFFLOAD, ROOT, Command, Env, driver, lab, library, output, row, wall_ms

LIBRARIES = ["libggml-sycl", "libmkl_sycl_rng", "libmkl_sycl_blas", "_tensor_reductions_impl"]
# Kernels that use these are refused by name, and do not count.
NO_EQUIVALENT = re.compile("ESIMD|joint matrix|bindless image")
# Oclgrind has no shared virtual memory, which addresses inside structs and buffers need.
NEED_ADDRESSES = ["addresses.yaml", "globals.yaml"]
ERRORS_SHOWN = 20
FILES_PER_CLANG = 200
TIMED_KERNELS = 8


def attempt(command: Command, env: Env | None = None) -> subprocess.CompletedProcess[str]:
    return subprocess.run(command, env=env, capture_output=True, text=True, check=False)


def rejections(files: list[Path]) -> list[str]:
    """Clang's first complaint about each file that is not valid OpenCL C 1.2."""
    headers = Path(output(["clang-15", "-print-resource-dir"]).strip()) / "include"
    clang: Command = [
        *"clang-15 -cc1 -triple spir64 -cl-std=CL1.2 -fsyntax-only -w -ferror-limit 0".split(),
        *"-finclude-default-header -fdeclare-opencl-builtins -internal-isystem".split(),
        headers,
    ]

    def check(start: int) -> list[str]:
        done = attempt([*clang, *files[start : start + FILES_PER_CLANG]])
        errors = re.findall(r"^(\S+\.cl):\d+:\d+: (?:fatal )?error: (.*)", done.stderr, re.M)
        if done.returncode and not errors:
            sys.exit(done.stderr)
        return list(dict(reversed(errors)).values())

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return sum(pool.map(check, range(0, len(files), FILES_PER_CLANG)), [])


def symbols(path: Path) -> dict[str, str]:
    """By short name."""
    images = json.loads(output([OFFLOAD, "inspect", path, "--json"]))["files"][0]["images"]
    return {kernel["short"]: kernel["symbol"] for image in images for kernel in image["kernels"]}


def accepted(name: str) -> bool:
    path, refused = library(name), []
    kernels = symbols(path)
    with tempfile.TemporaryDirectory() as folder:
        extract: Command = [OFFLOAD, "extract", path, "-o", folder, "--as", "opencl-c", "--json"]
        files = {f["kernel"]: Path(f["path"]) for f in json.loads(attempt(extract).stdout)["files"]}
        rejected = rejections(list(files.values()))
        missing = [f"--kernel={symbol}" for short, symbol in kernels.items() if short not in files]
        for start in range(0, len(missing), ERRORS_SHOWN):
            log = attempt([*extract, *missing[start : start + ERRORS_SHOWN]]).stderr
            refused += re.findall(r"^error: .* \([0-9a-f]{8}\): (.*)", log, re.M)
    counted = len(kernels) - sum(bool(NO_EQUIVALENT.search(reason)) for reason in refused)
    good = len(files) - len(rejected)
    for reason, count in Counter(refused + rejected).most_common():
        print(f"| {name} | {count}: {reason} | | |")
    share = good / counted
    return row(f"{name}, accepted", f"{good} of {counted} ({share:.2%})", "99%", share >= 0.99)


def corpus() -> bool:
    return all([accepted(name) for name in LIBRARIES])


def time_shares(name: str, work: Path) -> list[float]:
    """For some kernels, a whole process that lowers one over the driver's build of its SPIR-V.

    Both sides are against us: the driver takes longer over source, and we start no process.
    """
    path, env, shares = library(name), driver("intel"), []
    chosen = random.Random(1).sample(sorted(symbols(path).values()), TIMED_KERNELS)
    for index, symbol in enumerate(chosen):
        extract: Command = [OFFLOAD, "extract", "-o", work / f"{name}-{index}", "--as"]
        output([*extract, "spirv", path, "--kernel", symbol])
        module = next((work / f"{name}-{index}").iterdir())
        lower = [*extract, "opencl-c", module]
        build = attempt([lab("peers") / "floor", "build", module, symbol], env)
        if attempt(lower).returncode or build.returncode:
            print(f"| {name} | left out, as it does not lower or build: {module.stem} | | |")
        else:
            shares.append(min(wall_ms(lower) for _ in range(3)) / float(build.stdout))
    return shares


def time() -> bool:
    with tempfile.TemporaryDirectory() as folder:
        shares = [share for name in LIBRARIES for share in time_shares(name, Path(folder))]
    what = f"Lowering against the driver's build, worst of {len(shares)} kernels"
    return row(what, f"{max(shares):.1%}", "under 10%", max(shares) < 0.1)


def oclgrind() -> bool:
    env = driver("oclgrind") | {"OCLGRIND_DATA_RACES": "1"}
    run: Command = [OFFLOAD, "run", "--no-cache", "--no-guards"]
    jobs = [job for job in sorted(ROOT.glob("images/*/*.yaml")) if job.name not in NEED_ADDRESSES]
    done = attempt([*run, *jobs], env)
    print(done.stderr, end="", file=sys.stderr)
    clean = done.returncode == 0 and not done.stderr
    overrun = "--kernel Overrun --range 4 --buffer data=i32:4 --args data,1".split()
    caught = "Invalid write" in attempt([*run, ROOT / "images/faults.bin", *overrun], env).stderr
    return row(f"{len(jobs)} jobs on Oclgrind", f"clean: {clean}", "no report", clean) & row(
        "An overrun on Oclgrind", f"reported: {caught}", "reported", caught
    )


def cases() -> bool:
    met = True
    for name, route in [("intel", "source"), ("pocl3", "source"), ("pocl7", "auto")]:
        run: Command = [OFFLOAD, "run", lab("cases") / "cases", "--no-cache", "--json"]
        jobs = json.loads(attempt([*run, "--route", route], driver(name)).stdout)["jobs"]
        passed = sum(job["ok"] for job in jobs)
        what = f"Cases on {name}, --route {route}"
        met &= row(what, f"{passed} of {len(jobs)}", "all", passed == len(jobs))
    return met


if __name__ == "__main__":
    parts = {part.__name__: part for part in (corpus, time, oclgrind, cases)}
    sys.exit(not all([parts[name]() for name in sys.argv[1:] or ["time", "oclgrind"]]))
