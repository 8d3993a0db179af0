"""The steps from an image to an input: the user's options, then the model's own."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from burnish._base.arrays import Array
from burnish._errors import InputError, Unsupported, warn
from burnish._hub.config import read_config
from burnish._readers.findings import Findings
from burnish._readers.layout import Layout
from burnish._readers.pixels import Framing, Size, frame, load_image, upright_size
from burnish._readers.processors import (
    IMAGENET_MEAN,
    IMAGENET_STD,
    INTERPOLATIONS,
    Described,
    described_preprocessing,
    numbers,
)

_USUAL_SIDE = 224
_GREY_MEAN, _GREY_STD = (0.449,), (0.226,)


@dataclass(frozen=True)
class Normalization:
    """(pixel * scale - mean) / std, with channels in the input's order."""

    scale: float
    mean: tuple[float, ...]
    std: tuple[float, ...]


@dataclass(frozen=True)
class Preprocessing:
    framing: Framing
    interpolation: str
    channels: int
    bgr: bool
    normalization: Normalization | None
    axes: str

    def shape_of(self, path: Path) -> tuple[int, ...]:
        varies = self.framing.fit == "bounded"
        size = self.framing.size_for(upright_size(path)) if varies else self.framing.size
        sizes = dict(zip("hwc", (*size, self.channels), strict=True))
        return tuple(sizes[axis] for axis in self.axes)

    def apply(self, path: Path) -> Array:
        return self.prepare(load_image(path, self.channels))

    def prepare(self, image: Image.Image) -> Array:
        pixels = frame(image, self.framing, self.interpolation)
        if self.bgr:
            pixels = pixels[..., ::-1]
        # Channels first, so that NumPy's inner loops run along rows.
        pixels = np.ascontiguousarray(pixels.transpose(2, 0, 1))
        if steps := self.normalization:
            mean, std = (np.array(v, np.float32).reshape(-1, 1, 1) for v in (steps.mean, steps.std))
            pixels = (pixels * np.float32(steps.scale) - mean) / std
        if self.axes == "hwc":
            pixels = pixels.transpose(1, 2, 0)
        return np.ascontiguousarray(pixels[0] if self.axes == "hw" else pixels)


def choose_preprocessing(
    side_files: Mapping[str, Path], layout: Layout, findings: Findings
) -> Preprocessing:
    options = read_config(side_files, "preprocessing.json")
    options = {key: value for key, value in options.items() if value not in (None, [])}
    own = described_preprocessing(side_files)
    _require_settled(own, options, layout)
    channels = layout.channels or own.channels
    bgr = bool(options.get("bgr", own.bgr))
    interpolation = options.get("interpolation", own.interpolation)
    if interpolation not in INTERPOLATIONS:
        raise InputError(
            f"the interpolation {interpolation!r} is not known.\n"
            "Give --interpolation nearest, bilinear, bicubic or lanczos."
        )
    size = _size(own, options, layout, findings)
    asks_for_crop = options.get("resize") and ("image_size" in options or layout.height)
    if own.framing and own.framing.fit == "bounded" and not asks_for_crop:
        framing = _bounded(own.framing, size, options, layout)
    else:
        framing = _framing(own.framing, options, size)
    normalization = None
    if layout.input.dtype != "uint8":
        normalization = _normalization(own, options, channels, bgr, findings)
    else:
        _check_raw(own, options, layout, channels, findings)
    if layout.guessed and channels > 1 and own.framing is None and not own.obstacle:
        findings.doubt(
            f"the input {layout.input} does not show where its channels are, so they come first",
            "Export the model with a fixed number of channels, or give an .npz.",
            "That the channels come first is a guess.",
        )
    return Preprocessing(framing, interpolation, channels, bgr, normalization, layout.axes)


def _check_raw(
    own: Described, options: Mapping[str, Any], layout: Layout, channels: int, findings: Findings
) -> None:
    given = [key for key in ("scale", "mean", "std") if key in options]
    if unused := [f"--{key}" for key in given if (key, options[key]) != ("scale", 1)]:
        warn(f"{layout.input} takes raw pixels, so there is no use for {' or '.join(unused)}.")
    if channels > 1 and own.mean is None and not given and "bgr" not in options:
        findings.doubt(
            "the model does not say in which order it takes the colours, so red comes first",
            "Give --bgr if it takes blue first, or --scale 1 for the pixels as they are.",
            "That red comes first is a guess.",
        )


def _require_settled(own: Described, options: Mapping[str, Any], layout: Layout) -> None:
    if not own.obstacle:
        return
    needed = [] if "image_size" in options or (layout.height and layout.width) else ["--image-size"]
    wanted = ["resize"]
    if own.mean is None and layout.input.dtype != "uint8":
        wanted += ["mean", "std"]
    if needed := needed + [f"--{key}" for key in wanted if key not in options]:
        raise Unsupported(
            f"the model's {own.obstacle}.\n"
            f"Give {', '.join(needed)}, or give preprocessed samples as an .npz."
        )


def _size(own: Described, options: Mapping[str, Any], layout: Layout, findings: Findings) -> Size:
    fixed = (layout.height, layout.width)
    if "image_size" in options:
        height, width = options["image_size"]
        if layout.height not in (None, height) or layout.width not in (None, width):
            raise InputError(
                f"--image-size is {height}x{width}, but the model takes {layout.input}.\n"
                "Leave out --image-size, or give the model's height and width."
            )
        return height, width
    usual = own.framing.size if own.framing else (fixed[0] or fixed[1] or _USUAL_SIDE,) * 2
    height, width = layout.height or usual[0], layout.width or usual[1]
    if not own.framing and not all(fixed):
        findings.doubt(
            f"the model gives no size for its images, so they are brought to {height}x{width}",
            "Give --image-size as the model was trained (for ImageNet, usually --image-size 224 "
            "--resize 256).",
            f"The images' size, {height}x{width}, is a guess.",
        )
    return height, width


def _framing(own: Framing | None, options: Mapping[str, Any], size: Size) -> Framing:
    side = options.get("resize")
    if side is None:
        if own is None:
            return Framing(size, size, "cover")
        if own.size == size:
            return own
        # The same share of the image, at another size.
        height, width = (size[i] * own.resized[i] // own.size[i] for i in (0, 1))
        fit = "cover" if own.fit == "short side" and height != width else own.fit
        return replace(own, size=size, resized=(height, width), fit=fit)
    if side == 0:
        return Framing(size, size, "squash")
    if side < min(size):
        raise InputError(
            f"--resize {side} is too small for a crop of {size[0]}x{size[1]}.\n"
            f"Give {min(size)} or more, or 0 to squash the whole image."
        )
    return Framing(size, (side, side), "short side", bool(own and own.rounds_down))


def _bounded(own: Framing, size: Size, options: Mapping[str, Any], layout: Layout) -> Framing:
    """A model that sees whole images does so at any size."""
    if "image_size" in options or layout.height or layout.width or options.get("resize") == 0:
        return Framing(size, size, "squash")
    side = options.get("resize", own.resized[0])
    return replace(own, resized=(side, side * own.resized[1] // own.resized[0]))


def _normalization(
    own: Described, options: Mapping[str, Any], channels: int, bgr: bool, findings: Findings
) -> Normalization:
    mean, std = own.mean or (0.0,), own.std or (1.0,)
    if own.mean is None and not options.keys() & {"scale", "mean", "std"}:
        mean, std = (IMAGENET_MEAN, IMAGENET_STD) if channels == 3 else (_GREY_MEAN, _GREY_STD)
        usual = " ".join(
            f"--{name} {_listed(values).replace(' ', '')}"
            for name, values in (("mean", mean), ("std", std))
        )
        findings.doubt(
            "the model does not say how to normalize pixels, so ImageNet's mean "
            f"({_listed(mean)}) and standard deviation ({_listed(std)}) are used",
            f"Give --mean and --std as the model was trained (for ImageNet, {usual}), or "
            "--mean 0 for pixels from 0 to 1, or --scale 1 for 0 to 255"
            + ("; add --bgr if it takes blue first." if channels > 1 else "."),
            "The normalization of the pixels, ImageNet's, is a guess.",
        )
    order = -1 if bgr else 1
    scale = float(options.get("scale", own.scale))
    mean, std = (
        numbers(options.get("mean", mean[::order])),
        numbers(options.get("std", std[::order])),
    )
    for name, values in (("mean", mean), ("std", std)):
        if len(values) not in (1, channels):
            raise InputError(
                f"the {name} ({_listed(values)}) has {len(values)} numbers, but the model's images "
                f"have {channels} channel{'s' * (channels > 1)}.\n"
                f"Give --{name} one number, or one for each channel."
            )
    if "mean" in options and max(mean) > 255 * scale > 0:
        raise InputError(
            f"--mean is {_listed(mean)}, but pixels are scaled to 0..{255 * scale:g}.\n"
            "Give --scale 1 with a mean and std on the scale 0..255."
        )
    return Normalization(scale, mean, std)


def _listed(values: tuple[float, ...]) -> str:
    return ", ".join(f"{value:g}" for value in values)
