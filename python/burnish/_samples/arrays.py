"""Tensors as arrays. Data for other frameworks is read with this too, so it imports no PyTorch."""

import sys
from typing import Any

from burnish._base.arrays import Array, as_array


def to_array(value: Any, name: str) -> Array:
    """16-bit floats are widened, as the module's are."""
    torch = sys.modules.get("torch")
    if torch and isinstance(value, torch.Tensor):
        is_narrow = value.dtype in (torch.float16, torch.bfloat16)
        value = (value.float() if is_narrow else value).numpy(force=True)
    return as_array(value, name)
