#!/usr/bin/env python3
"""Times `offload check` and `offload diff` on every corpus library, and looks for false reports.

usage: check.py [check] [diff]

The libraries are shipped and work, so any default finding is false. `diff` compares a library with
itself: it has no shortcut for equal bytes, so that costs what two different builds do.
"""

import json
import subprocess
import sys
from functools import partial
from pathlib import Path

from common import OFFLOAD, Command, in_turn, lab, row, wall_ms

ROUNDS = 3
LIMIT_MS = 2000


def report(command: Command) -> dict[str, object]:
    finished = subprocess.run([*command, "--json"], check=False, stdout=subprocess.PIPE)
    result: dict[str, object] = json.loads(finished.stdout)
    return result


def libraries() -> list[Path]:
    """Those with device code."""
    found = sorted(lab("corpus").rglob("*.so*"))
    return [path for path in found if report([OFFLOAD, "check", path])["images"]]


def measure(name: str, paths: list[Path]) -> bool:
    files = {"check": 1, "diff": 2}[name]
    commands: dict[Path, Command] = {path: [OFFLOAD, name, *[path] * files] for path in paths}
    false = [path.name for path, command in commands.items() if not report(command)["ok"]]
    what = f"`{name}` of {len(paths)} corpus libraries"
    if not row(f"{what}: false reports", ", ".join(false) or "none", "none", not false):
        return False
    times = in_turn(ROUNDS, *(partial(wall_ms, command) for command in commands.values()))
    slowest, path = max(zip(times, paths, strict=True))
    return row(f"{what}: slowest", f"{slowest:.0f} ms ({path.name})", "2 s", slowest < LIMIT_MS)


if __name__ == "__main__":
    corpus = libraries()
    results = [measure(name, corpus) for name in sys.argv[1:] or ["check", "diff"]]
    sys.exit(0 if all(results) else 1)
