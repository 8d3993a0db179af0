"""The preprocessing of images that timm's and transformers' files describe."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from burnish._errors import damaged
from burnish._hub.config import read_config
from burnish._readers.pixels import Framing, Size

IMAGENET_MEAN, IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
# By Pillow's number for each.
INTERPOLATIONS = ("nearest", "lanczos", "bilinear", "bicubic", "box", "hamming")

_PLAIN = {"size": 224, "resample": 3, "image_mean": 0.5, "image_std": 0.5}
_CROPPED = _PLAIN | {"default_to_square": False, "do_center_crop": True, "crop_size": 224}
_CLIP = _CROPPED | {
    "image_mean": (0.48145466, 0.4578275, 0.40821073),
    "image_std": (0.26862954, 0.26130258, 0.27577711),
}
_MOBILENET = _CROPPED | {"size": 256, "resample": 2}
_MOBILEVIT = {"crop_size": 256, "do_normalize": False, "do_flip_channel_order": True}
_IMAGENET = {"resample": 2, "image_mean": IMAGENET_MEAN, "image_std": IMAGENET_STD}
_DETR = _IMAGENET | {"size": 800, "max_size": 1333, "default_to_square": False}
# What each of transformers' processors takes for the settings that a file leaves out.
_DEFAULTS: dict[str, Mapping[str, Any]] = {
    "beit": _PLAIN | {"crop_size": 224},
    "bit": _CLIP,
    "clip": _CLIP,
    "convnext": _PLAIN | {"size": 384, "default_to_square": False, "crop_pct": 0.875},
    **dict.fromkeys(("detr", "conditionaldetr", "deformabledetr"), _DETR),
    "deit": _CROPPED | {"size": 256, "default_to_square": True},
    "mobilenetv1": _MOBILENET,
    "mobilenetv2": _MOBILENET,
    "mobilevit": _CROPPED | _MOBILEVIT,
    "rtdetr": _IMAGENET | {"size": 640, "do_normalize": False},
    "segformer": _IMAGENET | {"size": 512},
    "siglip": _PLAIN,
    "vit": _PLAIN | {"resample": 2},
}
# The processor of a model whose file names none.
_BORROWED = {
    **dict.fromkeys(("convnextv2", "cvt", "regnet", "resnet"), "convnext"),
    **dict.fromkeys(("swin", "swinv2", "vitmae", "vitmsn"), "vit"),
    **dict.fromkeys(("dinov2", "focalnet"), "bit"),
}
_CONVNEXT_SQUASHES_FROM = 384


@dataclass(frozen=True)
class Described:
    """What a model's files say. Means are in the order red, green, blue."""

    framing: Framing | None = None
    interpolation: str = "bilinear"
    channels: int = 3
    scale: float = 1 / 255
    mean: tuple[float, ...] | None = None
    std: tuple[float, ...] | None = None
    bgr: bool = False
    obstacle: str = ""
    """Why some of it cannot be followed."""


def described_preprocessing(side_files: Mapping[str, Path]) -> Described:
    config = read_config(side_files, "config.json")
    # transformers reads the first of these that it finds.
    nested = read_config(side_files, "processor_config.json").get("image_processor")
    processor = nested or read_config(side_files, "preprocessor_config.json")
    name = "processor_config.json" if nested else "preprocessor_config.json"
    # Early timm files have the settings at the top.
    timm = config.get("pretrained_cfg") or (config if "crop_pct" in config else None)
    try:
        if timm:
            return _timm(timm)
        described = _transformers(processor, config) if processor else Described()
        obstacle = described.obstacle and f"{name} {described.obstacle}"
        channels = 1 if config.get("num_channels") == 1 else 3
        return replace(described, channels=channels, obstacle=obstacle)
    except (AttributeError, LookupError, TypeError, ValueError, ZeroDivisionError) as error:
        name = "config.json" if timm else name
        raise damaged(f"the model's {name} has a setting that makes no sense", error) from error


def numbers(value: Any) -> tuple[float, ...]:
    return tuple(map(float, value)) if isinstance(value, list | tuple) else (float(value),)


def _timm(settings: Mapping[str, Any]) -> Described:
    channels, height, width = map(int, settings.get("input_size") or (3, 224, 224))
    share = settings.get("crop_pct") or 0.875
    size, resized = (height, width), (int(height / share), int(width / share))
    mean = numbers(settings.get("mean") or IMAGENET_MEAN)
    framing = Framing(size, resized, "short side" if height == width else "cover")
    if settings.get("crop_mode") == "squash":
        framing = Framing(size, resized, "squash")
    elif settings.get("crop_mode") == "border":
        framing = Framing(size, resized, "contain", fill=tuple(round(255 * m) for m in mean))
    return Described(
        framing,
        settings.get("interpolation") or "bicubic",
        channels,
        mean=mean,
        std=numbers(settings.get("std") or IMAGENET_STD),
    )


def _transformers(given: Mapping[str, Any], config: Mapping[str, Any]) -> Described:
    name = given.get("image_processor_type") or given.get("feature_extractor_type")
    family = re.sub(
        r"_|(ImageProcessor|FeatureExtractor).*", "", name or config.get("model_type", "")
    )
    family = _BORROWED.get(family.lower(), family.lower())
    if family not in _DEFAULTS:
        return Described(
            obstacle=f"is for {name or 'an unnamed processor'}, whose steps are not known"
        )

    settings = {**_DEFAULTS[family], **{k: v for k, v in given.items() if v is not None}}
    framing = _framing(family, settings)
    normalizes = settings.get("do_normalize", True)
    return Described(
        framing,
        INTERPOLATIONS[settings["resample"]],
        scale=float(
            settings.get("rescale_factor", 1 / 255) if settings.get("do_rescale", True) else 1
        ),
        mean=numbers(settings["image_mean"] if normalizes else 0),
        std=numbers(settings["image_std"] if normalizes else 1),
        bgr=bool(settings.get("do_flip_channel_order")),
        obstacle="" if framing else "does not bring all images to one size",
    )


def _size(value: Any) -> Size:
    if isinstance(value, dict):
        value = value["height"], value["width"]
    height, width = value if isinstance(value, list | tuple) else (value, value)
    return int(height), int(width)


def _framing(family: str, settings: Mapping[str, Any]) -> Framing | None:
    size = settings["size"]
    if isinstance(size, int) and not settings.get("default_to_square", True):
        size = {"shortest_edge": size, "longest_edge": settings.get("max_size")}
    keys = {key for key in size if size[key]} if isinstance(size, dict) else {"height", "width"}
    crop = (
        _size(settings["crop_size"])
        if settings.get("do_center_crop") and "crop_size" in settings
        else None
    )
    # DETR's family pads only to the largest image of a batch.
    pads = settings.get("pad_size") if family.endswith("detr") else settings.get("do_pad")
    if not settings.get("do_resize", True) or pads:
        return None
    if keys == {"shortest_edge", "longest_edge"} and family.endswith("detr"):
        return Framing(
            _size(size["shortest_edge"]), (size["shortest_edge"], size["longest_edge"]), "bounded"
        )
    if keys == {"height", "width"}:
        return Framing(crop or _size(size), _size(size), "squash", rounds_down=True)
    if keys != {"shortest_edge"}:
        return None

    side = size["shortest_edge"]
    if family == "convnext":
        if side >= _CONVNEXT_SQUASHES_FROM:
            return Framing(_size(side), _size(side), "squash")
        crop, side = _size(side), side / settings["crop_pct"]
    return Framing(crop, _size(side), "short side", rounds_down=True) if crop else None
