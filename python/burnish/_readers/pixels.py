"""One image file as an array."""

import os
import struct
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from burnish._base.arrays import Array
from burnish._errors import InputError, first_line

# Whatever a file is called, no other decoder sees it.
_FORMATS = [
    name
    for name in ("JPEG", "PNG", "BMP", "GIF", "PPM", "TIFF", "WEBP", "AVIF")
    if name in Image.registered_extensions().values()
]
_FAULTS = (OSError, ValueError, SyntaxError, EOFError, struct.error, Image.DecompressionBombError)
_MOST_PIXELS = 2**28
_JPEG_START, _JPEG_SCAN, _JPEG_END = b"\xff\xd8\xff", b"\xff\xda", b"\xff\xd9"
_PNG_START, _PNG_END = b"\x89PNG", b"IEND\xaeB`\x82"

Size = tuple[int, int]
"""Height and width."""


@dataclass(frozen=True)
class Framing:
    """An image is fitted to `resized`, and the centre of that is cut out at `size`."""

    size: Size
    resized: Size
    fit: Literal["squash", "short side", "cover", "contain", "bounded"]
    """Nothing is cut from a bounded one, whose `resized` is the short side and the longest long."""
    # torchvision rounds half a pixel of margin to even, and transformers down.
    rounds_down: bool = False
    fill: tuple[int, ...] = (0,)

    @property
    def crops(self) -> bool:
        return self.fit != "bounded" and (self.fit != "squash" or self.size != self.resized)

    def size_for(self, image: Size) -> Size:
        return _fitted(image, self) if self.fit == "bounded" else self.size


def why_unreadable(path: Path) -> str | None:
    """The fault that a file's two ends or its header show, if any."""
    try:
        if not path.is_file():
            return "it is a broken link or no regular file"
        with path.open("rb", buffering=0) as file:
            start = file.read(8)
            file.seek(max(0, os.fstat(file.fileno()).st_size - 8))
            end = file.read(8)
        if start.startswith(_PNG_START) and end == _PNG_END:
            return None
        if start.startswith(_JPEG_START) and (end.endswith(_JPEG_END) or _has_trailer(path)):
            return None
        with Image.open(path, formats=_FORMATS) as image:
            if start.startswith((_JPEG_START, _PNG_START)):
                image.load()
    except _FAULTS as error:
        return _fault(error)
    return None


def load_image(path: Path, channels: int) -> Image.Image:
    """Upright, with 8 bits for each of 1 or 3 channels."""
    try:
        # Decoding alone does not look at a PNG's checksums.
        with Image.open(path, formats=_FORMATS) as opened:
            opened.verify()
        with Image.open(path, formats=_FORMATS) as opened:
            opened.load()
            return upright(opened, channels)
    except _FAULTS as error:
        raise _unreadable(path, error) from error


def upright(image: Image.Image, channels: int) -> Image.Image:
    # Damaged EXIF data does not spoil the pixels.
    with suppress(*_FAULTS, TypeError):
        image = ImageOps.exif_transpose(image)
    return _eight_bits(image).convert("L" if channels == 1 else "RGB")


def upright_size(path: Path) -> Size:
    try:
        with Image.open(path, formats=_FORMATS) as image:
            if image.getexif().get(ExifTags.Base.Orientation, 1) == 1:
                return image.height, image.width
    except _FAULTS as error:
        raise _unreadable(path, error) from error
    return load_image(path, 1).size[::-1]


def _unreadable(path: Path, error: Exception) -> InputError:
    return InputError(
        f"{path}: the image cannot be read: {_fault(error)}.\nReplace or remove that file."
    )


def frame(image: Image.Image, framing: Framing, interpolation: str) -> Array:
    """uint8[height, width, channels]"""
    fitted = _fitted((image.height, image.width), framing)
    if fitted[0] * fitted[1] > _MOST_PIXELS:
        raise InputError(
            f"an image of {image.width} by {image.height} pixels would be resized to "
            f"{fitted[1]} by {fitted[0]}, and the limit is {_MOST_PIXELS} pixels.\n"
            "Remove it, or give --resize 0."
        )
    resized = image.resize(fitted[::-1], Image.Resampling[interpolation.upper()])
    bands = len(image.getbands())
    if not framing.crops:
        return np.asarray(resized).reshape(*fitted, bands)
    top, left = (
        _margin(has - wanted, framing) for has, wanted in zip(fitted, framing.size, strict=True)
    )
    canvas = Image.new(image.mode, framing.size[::-1], (framing.fill * bands)[:bands])
    canvas.paste(resized, (-left, -top))
    return np.asarray(canvas).reshape(*framing.size, bands)


def _has_trailer(path: Path) -> bool:
    """Phones put data of their own after the end of a JPEG."""
    data = path.read_bytes()
    return data.rfind(_JPEG_END) > data.rfind(_JPEG_SCAN) > data.rfind(_JPEG_START)


def _fault(error: Exception) -> str:
    if isinstance(error, UnidentifiedImageError):
        return "it is in no format that is read"
    return getattr(error, "strerror", None) or first_line(error)


def _eight_bits(image: Image.Image) -> Image.Image:
    # Pillow's own conversion clips deep images to 255.
    if image.mode[0] in "IF":
        values = np.asarray(image, dtype=np.float32)
        white = 65535 if image.mode != "F" else 1 if values.max() <= 1 else 255
        return Image.fromarray(np.rint(values * (255 / white)).clip(0, 255).astype(np.uint8))
    return image.convert("RGBA") if image.mode == "P" else image


def _fitted(size: Size, framing: Framing) -> Size:
    """With the roundings of torchvision's Resize and timm's ResizeKeepRatio."""
    if framing.fit == "squash":
        return framing.resized
    if framing.fit == "bounded":
        exact = min(framing.resized[0], framing.resized[1] * min(size) / max(size))
        short = max(round(exact), 1)
        long = max(size) if short == min(size) else int(exact * max(size) / min(size))
        return (long, short) if size[1] < size[0] else (short, long)
    if framing.fit == "short side":
        height, width = (int(framing.resized[0] * side / min(size)) for side in size)
    else:
        ratios = (side / wanted for side, wanted in zip(size, framing.resized, strict=True))
        ratio = min(ratios) if framing.fit == "cover" else max(ratios)
        height, width = (max(1, round(side / ratio)) for side in size)
    return height, width


def _margin(excess: int, framing: Framing) -> int:
    return int(excess / 2) if excess < 0 or framing.rounds_down else round(excess / 2)
