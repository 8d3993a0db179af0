"""The data sets in the shared folder."""

import csv
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from benchmarks.harness.isolation import StepFailed
from benchmarks.harness.scoring import Labels
from examples.mnist.digits import Digits, read_part

PHOTOS, SENTENCES, REVIEWS = "imagenet/val", "sst2/dev.tsv", "imdb/test.csv"


def find_data(shared: Path, name: str) -> Path:
    if not (path := shared / "data" / name).exists():
        raise StepFailed(
            f"{path} does not exist.\nGive --shared, or set BURNISH_SHARED. "
            "docs/benchmarks.md lists the files."
        )
    return path


def read_photos(
    shared: Path, prepare: Callable[[Any], Any], step: int = 1
) -> tuple[NDArray[np.float32], Labels]:
    # Only some classes have a folder, so a label is a line of this file, not a folder's rank.
    lines = find_data(shared, "imagenet/classes.txt").read_text().splitlines()
    label_of = {line.split()[0]: label for label, line in enumerate(lines)}
    paths = sorted(find_data(shared, PHOTOS).glob("*/*.JPEG"))[::step]
    pixels = []
    for path in paths:
        with Image.open(path) as image:
            pixels.append(np.asarray(prepare(image.convert("RGB")), dtype=np.float32))
    return np.stack(pixels), np.array([label_of[path.parent.name] for path in paths], np.int64)


def read_texts(shared: Path, *names: str) -> tuple[list[str], Labels]:
    rows = []
    for name in names:
        tabs = {"delimiter": "\t", "quoting": csv.QUOTE_NONE} if name.endswith(".tsv") else {}
        with find_data(shared, name).open(encoding="utf-8", newline="") as file:
            rows += list(csv.reader(file, **tabs))[1:]
    return [text for text, _ in rows], np.array([int(label) for _, label in rows], np.int64)


def shuffled_digits(shared: Path, generator: np.random.Generator) -> Digits:
    """MNIST's test digits. Shuffled, because the file's halves differ in writers."""
    digits = read_part(folder := find_data(shared, "mnist"), "t10k")
    if digits is None:
        raise StepFailed(f"{folder} lacks MNIST's test digits.\nGive --shared.")
    return digits[generator.permutation(len(digits))]
