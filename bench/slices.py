#!/usr/bin/env python3
"""Checks that slices build, and times building one kernel against building its whole image.

usage: slices.py [valid] [kernels] [images] [--peer-times FILE]

valid    slices of 200 kernels drawn across the corpus each build wherever their whole image does
kernels  a cold `offload build` of 20 random ggml-sycl kernels against `floor build` of each image
images   the same for one kernel of each of 20 random images

Every build is a whole process on Intel's CPU driver, ended after 60 s. The three parts take about
an hour, most of it the peer's. With --peer-times, those are kept in FILE and reused, and the
output says which were.
"""

import argparse
import hashlib
import json
import os
import random
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from common import OFFLOAD, Command, Env, driver, lab, library, output, row

CAP_SECONDS = 60
SEED = 1
DRAWS = 20
SLICES_PER_LIBRARY = 50
LIBRARIES = ["libggml-sycl", "libmkl_sycl_rng", "libmkl_sycl_blas", "_tensor_reductions_impl"]


@dataclass(frozen=True, order=True)
class Kernel:
    symbol: str
    short: str
    image: int


@dataclass(frozen=True)
class Build:
    """How a build ended: `built`, `failed` or `capped`."""

    outcome: str
    seconds: float
    reused: bool = False

    def __str__(self) -> str:
        notes = [self.outcome] * (self.outcome != "built") + ["reused"] * self.reused
        return f"{self.seconds:.2f} s" + "".join(f", {note}" for note in notes)


def timed(command: Command, env: Env) -> Build:
    start = time.perf_counter()
    quiet = subprocess.DEVNULL
    with subprocess.Popen(command, env=env, stdout=quiet, stderr=quiet, process_group=0) as child:
        try:
            outcome = "failed" if child.wait(CAP_SECONDS) else "built"
        except subprocess.TimeoutExpired:
            os.killpg(child.pid, signal.SIGKILL)
            outcome = "capped"
    return Build(outcome, min(time.perf_counter() - start, CAP_SECONDS))


class Floor:
    """The peer: a bare OpenCL program that builds a module whole."""

    def __init__(self, kept: Path | None) -> None:
        self.env = driver("intel")
        self.program = lab("peers") / "floor"
        self.kept = kept
        times = json.loads(kept.read_text()) if kept and kept.exists() else {}
        self.known = {
            key: Build(outcome, seconds, True) for key, (outcome, seconds) in times.items()
        }

    def build(self, module: Path, symbol: str) -> Build:
        return timed([self.program, "build", module, symbol], self.env)

    def build_image(self, image: Path, symbol: str) -> Build:
        """Builds each image once, however many of its kernels were drawn."""
        key = hashlib.sha256(image.read_bytes()).hexdigest()
        if key not in self.known:
            self.known[key] = self.build(image, symbol)
            if self.kept:
                times = {key: (build.outcome, build.seconds) for key, build in self.known.items()}
                self.kept.write_text(json.dumps(times))
        return self.known[key]


def images_of(path: Path) -> list[list[Kernel]]:
    """The kernels of each SPIR-V image that has any, in an order that only their symbols decide."""
    images = json.loads(output([OFFLOAD, "inspect", path, "--json"]))["files"][0]["images"]
    return sorted(
        sorted(
            Kernel(kernel["symbol"], kernel["short"], image["index"]) for kernel in image["kernels"]
        )
        for image in images
        if image["format"] == "spirv" and image["kernels"]
    )


def draw_kernels(images: list[list[Kernel]], count: int) -> list[Kernel]:
    firsts: dict[str, Kernel] = {}
    for kernel in sorted((kernel for image in images for kernel in image), key=lambda k: k.image):
        firsts.setdefault(kernel.symbol, kernel)
    return random.Random(SEED).sample(sorted(firsts.values()), count)


def draw_images(images: list[list[Kernel]]) -> list[Kernel]:
    generator = random.Random(SEED)
    return [generator.choice(image) for image in generator.sample(images, DRAWS)]


def extract(path: Path, kernel: Kernel, form: str, folder: Path) -> Path:
    """The kernel's slice or its whole image, from the first image that has it."""
    folder = Path(tempfile.mkdtemp(dir=folder))
    output([OFFLOAD, "extract", path, "--kernel", kernel.symbol, "--as", form, "-o", folder])
    return min(folder.rglob("*.spv"))


def valid(floor: Floor, folder: Path) -> bool:
    """A whole image is built only where its slice was not, as nothing else needs the answer."""
    built = excused = wrong = 0
    for name in LIBRARIES:
        path = library(name)
        for kernel in draw_kernels(images_of(path), SLICES_PER_LIBRARY):
            part = floor.build(extract(path, kernel, "spirv", folder), kernel.symbol)
            if part.outcome == "built":
                built += 1
                continue
            whole = floor.build_image(extract(path, kernel, "raw", folder), kernel.symbol)
            print(f"{name}, {kernel.short}: slice {part}; image {whole}", flush=True)
            wrong += whole.outcome == "built"
            excused += whole.outcome != "built"
    measured = f"{built} built, {excused} did not and nor did their image, {wrong} only the image"
    return row(
        "Slices of 200 corpus kernels", measured, "each builds where its image does", not wrong
    )


def speed_up(floor: Floor, folder: Path, path: Path, kernels: list[Kernel]) -> tuple[float, str]:
    """The geometric mean. A capped build counts as the cap, and a failed one of ours does too."""
    ratios = []
    capped = {"images": 0, "kernels": 0}
    for kernel in kernels:
        whole = floor.build_image(extract(path, kernel, "raw", folder), kernel.symbol)
        cache = tempfile.mkdtemp(dir=folder)
        command: Command = [OFFLOAD, "build", path, "--kernel", kernel.symbol, "--cache-dir", cache]
        part = timed(command, floor.env)
        print(f"image {kernel.image}, {kernel.short}: kernel {part}; image {whole}", flush=True)
        if whole.outcome != "failed":
            ratios.append(
                whole.seconds / (part.seconds if part.outcome == "built" else CAP_SECONDS)
            )
            capped["images"] += whole.outcome == "capped"
            capped["kernels"] += part.outcome == "capped"
    mean = statistics.geometric_mean(ratios)
    caps = f"{capped['images']} images and {capped['kernels']} kernels capped"
    return mean, f"{mean:.1f}x over {len(ratios)} whose image builds; {caps}"


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("parts", nargs="*")
    parser.add_argument("--peer-times", type=Path)
    args = parser.parse_args()
    floor, ggml = Floor(args.peer_times), library("libggml-sycl")
    met = True
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for part in args.parts or ["valid", "kernels", "images"]:
            if part == "valid":
                met &= valid(floor, folder)
            elif part == "kernels":
                mean, measured = speed_up(floor, folder, ggml, draw_kernels(images_of(ggml), DRAWS))
                met &= row("Cold build, 20 random kernels", measured, "10x", mean >= 10)
            elif part == "images":
                mean, measured = speed_up(floor, folder, ggml, draw_images(images_of(ggml)))
                row("Cold build, a kernel of 20 random images", measured, "reported", True)
            else:
                parser.error(f"no part is called {part}")
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
