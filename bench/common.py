"""What the benchmarks share: where things are, timing in turn, and the table of targets."""

import os
import statistics
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
LAB = str(ROOT / "scripts/lab")
OFFLOAD = os.environ.get("OFFLOAD", str(ROOT / "target/release/offload"))

Command = Sequence[str | Path]
Env = Mapping[str, str]


def output(command: Command, env: Env | None = None) -> str:
    """The standard output of a command that must succeed."""
    return subprocess.run(command, env=env, check=True, stdout=subprocess.PIPE, text=True).stdout


def lab(name: str) -> Path:
    """Installs a compiler, driver or corpus if it is missing, and gives its folder."""
    return Path(output([LAB, "get", name]).strip())


def driver(name: str) -> dict[str, str]:
    """An environment in which the named driver is the only OpenCL platform."""
    pairs = output([LAB, "on", name, "env", "-0"]).rstrip("\0").split("\0")
    return dict(pair.split("=", 1) for pair in pairs)


def library(name: str) -> Path:
    """The corpus library whose file name starts with `name`."""
    return max(lab("corpus").rglob(f"{name}*.so*"), key=lambda path: path.stat().st_size)


def wall_ms(command: Command, env: Env | None = None) -> float:
    """How long a command that must succeed takes, as a whole process."""
    start = time.perf_counter()
    subprocess.run(command, env=env, check=True, stdout=subprocess.DEVNULL)
    return (time.perf_counter() - start) * 1e3


def in_turn(rounds: int, *measures: Callable[[], float]) -> list[float]:
    """Each measure's median, taken in turn so that drift falls on all alike."""
    samples = [[measure() for measure in measures] for _ in range(rounds)]
    return [statistics.median(column) for column in zip(*samples, strict=True)]


def row(what: str, measured: str, target: str, met: bool) -> bool:
    """Prints one line of the results table, and passes `met` on."""
    print(f"| {what} | {measured} | {target} | {'met' if met else 'MISSED'} |", flush=True)
    return met
