"""MNIST's IDX files."""

import gzip
import math
import struct
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

SHAPE = (28, 28, 1)
_UNSIGNED_BYTES = 8


class BadInput(Exception):
    """What the user gave is wrong."""


@dataclass(frozen=True)
class Digits:
    images: NDArray[np.float32]
    labels: NDArray[np.int32]

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, rows: slice | NDArray[np.int64]) -> Self:
        return type(self)(self.images[rows], self.labels[rows])


def _find(folder: Path, name: str) -> Path | None:
    return next((path for path in (folder / name, folder / f"{name}.gz") if path.is_file()), None)


def read_idx(path: Path, rank: int) -> NDArray[np.uint8]:
    try:
        data = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        magic, *shape = struct.unpack_from(f">{1 + rank}I", data)
    except (OSError, EOFError, struct.error) as error:
        raise BadInput(f"{path} cannot be read: {error}.\nDownload it again.") from error
    values = np.frombuffer(data, np.uint8, offset=4 * (1 + rank))
    if magic != (_UNSIGNED_BYTES << 8 | rank) or values.size != math.prod(shape):
        raise BadInput(
            f"{path} is no whole IDX file of bytes with {rank} axes.\nDownload it again."
        )
    return values.reshape(shape)


def read_part(folder: Path, part: str) -> Digits | None:
    images = _find(folder, f"{part}-images-idx3-ubyte")
    labels = _find(folder, f"{part}-labels-idx1-ubyte")
    if images is None or labels is None:
        return None
    pixels, classes = read_idx(images, 3), read_idx(labels, 1)
    if pixels.shape != (len(classes), *SHAPE[:2]):
        raise BadInput(
            f"{images} has the shape {pixels.shape}, for {len(classes)} labels.\n"
            "Give images of 28 by 28 pixels, with one label each."
        )
    return Digits(pixels[..., np.newaxis] / np.float32(255), classes.astype(np.int32))


def read_digits(folder: Path) -> tuple[Digits, Digits]:
    """For training and for testing. Without the training files, the test digits are split."""
    train, test = read_part(folder, "train"), read_part(folder, "t10k")
    if test is None:
        raise BadInput(
            f"{folder} lacks t10k-images-idx3-ubyte or t10k-labels-idx1-ubyte.\n"
            "Give the folder of MNIST's IDX files; they may end in .gz."
        )
    if train is not None:
        return train, test
    # The file's second half is by other writers than its first.
    order = np.random.default_rng(0).permutation(len(test))
    count = len(test) * 3 // 5
    print(f"{folder} has no training files, so {count} test digits train, and the others test.")
    return test[order[:count]], test[order[count:]]
