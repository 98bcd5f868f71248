#!/usr/bin/env python3
"""Device time of the eight kernels in gpu/, lowered to OpenCL C, against their peers.

    gpu.py cuda    on an NVIDIA GPU, against the same algorithms under nvcc -O3
    gpu.py cpu     on Intel's CPU driver, against the SPIR-V route

With no argument it runs `cuda` where there is an nvcc, and `cpu` elsewhere.
"""

import json
import re
import shutil
import statistics
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from common import OFFLOAD, ROOT, Env, driver, in_turn, output, row

JOBS = ROOT / "bench/gpu"
KERNELS = ["Triad", "Dot", "MatMul", "Stencil", "NBody", "Histogram", "Scan", "Softmax"]


def device_ms(kernel: str, route: str, repeats: int, env: Env | None = None) -> float:
    """The kernel's median time in its job, which also checks the result."""
    job = JOBS / f"{kernel.lower()}.yaml"
    command = [OFFLOAD, "run", str(job), "--route", route, "--repeat", str(repeats), "--json"]
    steps = json.loads(output(command, env))["jobs"][0]["steps"]
    return next(float(s["device_ms"]["median"]) for s in steps if s.get("kernel") == kernel)


def cuda_ms(program: Path, kernel: str) -> float:
    """The peer's median time, once its result is seen to be what the job expects."""
    result = json.loads(output([program, kernel]))
    expect = (JOBS / f"{kernel.lower()}.yaml").read_text().splitlines()[-1]
    wanted = json.loads(expect[expect.index("[") : expect.index("]") + 1])
    slack = dict(re.findall(r"(rtol|atol): ([\d.e-]+)", expect))
    rtol, atol = (float(slack.get(name, 0)) for name in ("rtol", "atol"))
    for got, want in zip(result["sums"], wanted, strict=True):
        if abs(got - want) > atol + rtol * abs(want):
            sys.exit(f"{kernel} in CUDA gave {got}, not {want}")
    return float(result["median_ms"])


def speeds(peer: Callable[[str], float], ours: Callable[[str], float], name: str) -> list[float]:
    found = []
    for kernel in KERNELS:
        theirs, lowered = in_turn(3, partial(peer, kernel), partial(ours, kernel))
        found.append(theirs / lowered)
        print(f"| {kernel} | {lowered:.4f} ms, {name} {theirs:.4f} ms | {found[-1]:.3f}x | |")
    return found


def cuda() -> bool:
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder) / "kernels"
        output(["nvcc", "-O3", "-arch=native", JOBS / "kernels.cu", "-o", program])
        found = speeds(partial(cuda_ms, program), lambda k: device_ms(k, "source", 31), "nvcc")
    mean, least = statistics.geometric_mean(found), min(found)
    return row("GPU against nvcc, geometric mean", f"{mean:.3f}x", "0.97x", mean >= 0.97) & row(
        "GPU against nvcc, slowest kernel", f"{least:.3f}x", "0.9x", least >= 0.9
    )


def cpu() -> bool:
    env = driver("intel")
    spirv, source = (partial(device_ms, route=r, repeats=3, env=env) for r in ("spirv", "source"))
    mean = statistics.geometric_mean(speeds(spirv, source, "SPIR-V"))
    return row(
        "CPU against the SPIR-V route, geometric mean", f"{mean:.3f}x", "0.95x", mean >= 0.95
    )


if __name__ == "__main__":
    parts = sys.argv[1:] or ["cuda" if shutil.which("nvcc") else "cpu"]
    sys.exit(not all([{"cuda": cuda, "cpu": cpu}[part]() for part in parts]))
