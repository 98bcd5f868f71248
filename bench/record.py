"""Records real SYCL programs and replays them: `bench/record.py [PART...]`.

The parts are samples, dpnp, sensitivity, overhead and size; the default is all of them.
"""

import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

from common import OFFLOAD, ROOT, Command, Env, driver, in_turn, lab, output, row, wall_ms

DPNP = "dpnp==0.20.0"
REPLAY_DRIVERS = ["intel", "pocl3"]
# Only Intel's CPU driver loads its native images.
NATIVE_ONLY = {"arguments-aot.bin"}
RELEASES = {"2022.2": "dpcpp-2022.2.0", "2024.2": "dpcpp-2024.2.1"}

INPUTS = """
import dpnp as xp, dpnp.tensor as xt, numpy
random = numpy.random.default_rng(0)
f = lambda *shape, t="f4": xp.asarray((random.random(shape) + 0.1).astype(t))
i = lambda *shape, t="i4": xp.asarray(random.integers(0, 100, shape).astype(t))
c = lambda *shape: xp.asarray((random.random(shape) + 1j * random.random(shape)).astype("c8"))
"""

# On a CPU, dpnp gives some float operations to oneMKL, which runs no kernel; dpnp.tensor does not.
OPERATIONS = {
    "take": "xp.take(f(5000), i(700, t='i8'))",
    "take-axis": "xp.take(i(120, 30), i(50), axis=0)",
    "fancy-index": "f(100, 100)[i(300), i(300)]",
    "take-along-axis": "xp.take_along_axis(f(20, 100), i(20, 10), axis=1)",
    "mask": "(a := i(3000))[a > 50]",
    "nonzero": "xp.nonzero(i(40, 50) > 90)[1]",
    "where": "xp.where(f(2000) > 0.5, f(2000), f(2000))",
    "choose": "xp.choose(i(500) % 2, [f(500), f(500)])",
    "sort-float": "xp.sort(f(5000))",
    "sort-int": "xp.sort(i(70000, t='i2'))",
    "sort-rows": "xp.sort(f(20, 300, t='f8'), axis=1)",
    "argsort": "xp.argsort(i(3000), stable=True)",
    "searchsorted": "xp.searchsorted(xp.sort(i(1000)), i(200))",
    "unique": "xp.unique(i(2000))",
    "top-k": "xt.top_k(f(2000).get_array(), 10).values",
    "sum-float": "f(100000).sum()",
    "sum-axis": "i(300, 70).sum(axis=0)",
    "sum-double": "f(50, 900, t='f8').sum(axis=1)",
    "max": "f(20000).max()",
    "argmin": "f(60, 200).argmin(axis=1)",
    "mean-std": "(a := f(5000)).std() / a.mean()",
    "all": "(i(50, 80) > 0).all(axis=1)",
    "cumsum": "xp.cumsum(i(10000))",
    "cumsum-float": "xp.cumsum(f(30, 400), axis=1)",
    "logsumexp": "xp.logsumexp(f(3000))",
    "histogram": "xp.histogram(f(10000), bins=16)[0]",
    "matmul-int": "i(40, 50) @ i(50, 30)",
    "matmul-float": "xt.matmul(f(64, 48).get_array(), f(48, 32).get_array())",
    "matmul-batch": "xt.matmul(i(4, 16, 24, t='i8').get_array(), i(4, 24, 8, t='i8').get_array())",
    "vecdot": "xt.vecdot(f(30, 500).get_array(), f(30, 500).get_array())",
    "exp": "xt.exp(f(4000).get_array())",
    "sin-double": "xt.sin(f(4000, t='f8').get_array())",
    "power-strided": "f(4000)[::2] ** f(2000)",
    "complex": "xt.sqrt(c(1000).get_array()) * c(1000).get_array()",
    "half": "f(3000).astype('f2') * 3",
    "broadcast": "f(40, 100) + f(100)",
    "transpose": "xp.asarray(xt.exp(f(60, 70).get_array())).T.copy(order='C')",
    "concatenate-roll": "xp.roll(xp.concatenate([i(500), i(300)]), 17)",
    "softmax": "(e := xt.exp(f(200, 30).get_array())) / xt.sum(e, axis=0)",
    "several": "xp.cumsum(xp.take(xp.sort(i(30, 40) @ i(40, 20), axis=1).ravel(), i(200))).max()",
}

Program = tuple[Command, Env]


@cache
def python_with_dpnp() -> Program:
    """An interpreter that has dpnp, and an environment with the driver that came with it."""
    venv = lab("intel").parent / "dpnp-venv"
    if not (venv / "lib/libintelocl.so").exists():
        output([sys.executable, "-m", "venv", venv])
        output([venv / "bin/pip", "install", "--quiet", DPNP])
    libraries = {
        "LD_LIBRARY_PATH": f"{venv}/lib",
        "OCL_ICD_FILENAMES": f"{venv}/lib/libintelocl.so",
    }
    return [venv / "bin/python"], {**driver("intel"), **libraries, "OCL_ICD_VENDORS": "/dev/null"}


def operation(name: str) -> Program:
    python, env = python_with_dpnp()
    return [*python, "-c", f"{INPUTS}\nxp.asnumpy(xp.asarray({OPERATIONS[name]}))"], env


def sample(name: str, *arguments: str) -> Program:
    env = driver("intel")
    if release := next((release for release in RELEASES if release in name), None):
        prefix = lab(RELEASES[release])
        env |= {
            "LD_LIBRARY_PATH": f"{prefix}/lib",
            "OCL_ICD_VENDORS": f"{prefix}/etc/OpenCL/vendors",
        }
    return [ROOT / "images" / name, *arguments], env


def record(program: Program, folder: Path, *flags: str) -> Path:
    """Records a program that must succeed with no launch left out, and gives the job."""
    command, env = program
    shutil.rmtree(folder, ignore_errors=True)
    line = [OFFLOAD, "record", "-o", folder, *flags, "--", *command]
    result = subprocess.run(line, env=env, capture_output=True, text=True, check=False)
    if result.returncode or "warning: " in result.stderr:
        sys.exit(f"cannot record {folder.name}:\n{result.stderr}")
    return folder / "job.yaml"


def replay(job: Path, on: str, quiet: bool = False) -> int:
    line: Command = [OFFLOAD, "run", "--timeout", "120", job]
    result = subprocess.run(line, env=driver(on), capture_output=True, text=True, check=False)
    if result.returncode and not quiet:
        print(f"{job.parent.name} on {on}:\n{result.stdout}{result.stderr}", file=sys.stderr)
    return result.returncode


def replay_all(what: str, jobs: list[Path]) -> bool:
    met = True
    for on in REPLAY_DRIVERS:
        chosen = [job for job in jobs if on == "intel" or job.parent.name not in NATIVE_ONLY]
        passed = sum("expect:" in job.read_text() and replay(job, on) == 0 for job in chosen)
        met &= row(f"{what}, on {on}", f"{passed} of {len(chosen)}", "all", passed == len(chosen))
    return met


def samples(work: Path) -> bool:
    names = sorted(path.name for path in (ROOT / "images").glob("*.bin"))
    return replay_all("Samples", [record(sample(name), work / name) for name in names])


def dpnp(work: Path) -> bool:
    jobs = [record(operation(name), work / name) for name in OPERATIONS]
    return replay_all("dpnp operations", jobs)


def sensitivity(work: Path) -> bool:
    """Flips one bit of the first input's first element, which each of these results depends on."""
    names = ["sort-int", "sum-axis", "cumsum", "matmul-int", "matmul-float", "exp", "several"]
    failed = 0
    for name in names:
        job = record(operation(name), work / name)
        checked = set(re.findall(r"expect: \{buffer: (\w+)", job.read_text()))
        files = re.findall(r"^  (\w+): .*file: ([\w.-]+)", job.read_text(), re.MULTILINE)
        file = job.parent / next(file for buffer, file in files if buffer not in checked)
        data = bytearray(file.read_bytes())
        data[2] ^= 0x10
        file.write_bytes(data)
        failed += replay(job, "intel", quiet=True) == 1
    return row(
        "One input byte changed", f"{failed} of {len(names)} fail", "all", failed == len(names)
    )


def overhead(work: Path) -> bool:
    programs = {
        "image.bin": sample("image.bin"),
        "image-compressed.bin": sample("image-compressed.bin"),
        "100,000 launches": sample("memory.bin", "100000"),
        "dpnp, several operations": operation("several"),
    }
    met = True
    for what, (command, env) in programs.items():
        quiet = ["sh", "-c", 'exec "$@" 2>/dev/null', "sh"]
        recorded = [
            OFFLOAD,
            "record",
            "-o",
            work / "none",
            "--kernel",
            "NoSuchKernel",
            "--",
            *command,
        ]
        plain, layered = in_turn(
            7, *(partial(wall_ms, [*quiet, *line], env) for line in (command, recorded))
        )
        measured = f"{layered / plain:.2f}× ({layered:.0f} ms against {plain:.0f})"
        met &= row(
            f"Run time with no match: {what}", measured, "at most 1.1×", layered <= 1.1 * plain
        )
    return met


def size(work: Path) -> bool:
    python, env = python_with_dpnp()
    loop = f"{INPUTS}\nx, y = i(1 << 18), i(1 << 18)\nfor _ in range(500):\n y += x\n y *= x"
    job = record(([*python, "-c", loop], env), work / "loop")
    recorded = sum(path.stat().st_size for path in job.parent.iterdir() if path != job)
    ratio, launches = recorded / (2 * 4 << 18), job.read_text().count("kernel:")
    met = ratio < 3 and launches == 1000 and replay(job, "intel") == 0
    return row(
        f"Size of {launches} launches, less the text", f"{ratio:.2f}× the buffers", "under 3×", met
    )


PARTS: list[Callable[[Path], bool]] = [samples, dpnp, sensitivity, overhead, size]


def main() -> int:
    parts = {part.__name__: part for part in PARTS}
    with tempfile.TemporaryDirectory() as work:
        results = [parts[name](Path(work)) for name in sys.argv[1:] or parts]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
