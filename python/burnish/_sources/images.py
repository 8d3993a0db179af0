"""Where a function wants an image's channels. It declares no shape, so it is tried both ways."""

import itertools
import mimetypes
from collections.abc import Callable
from pathlib import Path

from burnish._samples.axes import BATCH

_USUAL_SIDES = (224, 256, 128, 96, 64, 32)
_FILES_LOOKED_AT = 20


def holds_images(path: Path) -> bool:
    files = filter(Path.is_file, path.rglob("*")) if path.is_dir() else [path]
    kinds = (mimetypes.guess_type(f)[0] or "" for f in itertools.islice(files, _FILES_LOOKED_AT))
    return any(kind.startswith("image/") for kind in kinds)


def image_shape(takes: Callable[[tuple[int, ...]], bool]) -> tuple[int | str | None, ...]:
    """With no channels if it takes both ways or neither, which makes the samples a guess."""
    for side in _USUAL_SIDES:
        first, last = takes((1, 3, side, side)), takes((1, side, side, 3))
        if first != last:
            return (BATCH, 3, None, None) if first else (BATCH, None, None, 3)
        if first:
            break
    return (BATCH, None, None, None)
