"""How a model's input holds an image."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from burnish._base.tensor_info import TensorInfo
from burnish._errors import InputError

_PIXEL_TYPES = ("float16", "bfloat16", "float32", "float64", "uint8")
_CHANNELS = (1, 3)
_CHANNELS_NAME = re.compile("c|ch|.*chan.*", re.IGNORECASE)


@dataclass(frozen=True)
class Layout:
    """A size is None where the input leaves it open."""

    input: TensorInfo
    axes: str
    """Of one sample: "chw", "hwc" or "hw"."""
    channels: int | None = None
    height: int | None = None
    width: int | None = None
    guessed: bool = False
    """Whether the channels might as well be last."""


def image_layout(path: Path, inputs: Sequence[TensorInfo]) -> Layout:
    if len(inputs) == 1 and inputs[0].dtype in _PIXEL_TYPES and (layout := _layout(inputs[0])):
        return layout
    takes_text = any(info.name == "input_ids" for info in inputs) and all(
        info.name != "pixel_values" for info in inputs
    )
    raise InputError(
        f"{path}: images fit one float or uint8 input of 1 or 3 channels, but the model takes "
        f"{', '.join(map(str, inputs)) or 'none'}.\n"
        + (
            "Give text: a .txt file, or a table."
            if takes_text
            else "Give the samples as an .npz with an array for each input."
        )
    )


def _layout(info: TensorInfo) -> Layout | None:
    if info.shape is None:
        return Layout(info, "chw")
    if len(info.shape) not in (3, 4):
        return None
    first, middle, last = (size if isinstance(size, int) else None for size in info.shape[-3:])
    batched = len(info.shape) == 4
    if first == 3 or (batched and first == 1):
        return Layout(info, "chw", first, middle, last)
    if last in _CHANNELS:
        return Layout(info, "hwc", last, first, middle)
    if not batched:
        return Layout(info, "hw", 1, middle, last) if middle and last else None
    # The channels are dynamic. A fixed width alone is more likely a count of them.
    if first is None and middle is None and last is None:
        named = [bool(_CHANNELS_NAME.fullmatch(str(size))) for size in info.shape[1::2]]
        return Layout(info, "hwc" if named[1] else "chw", guessed=not any(named))
    if first is None and middle:
        return Layout(info, "chw", None, middle, last)
    return Layout(info, "hwc", None, first, middle) if middle and last is None else None
