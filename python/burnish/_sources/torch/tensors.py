"""Tensors to arrays and back."""

from collections.abc import Mapping

import numpy as np
import torch

from burnish._base.arrays import Array

Tensors = dict[str, torch.Tensor]

NARROW = (torch.float16, torch.bfloat16)


def to_tensors(arrays: Mapping[str, Array]) -> Tensors:
    """Copies, since a module may write into its arguments."""
    return {name: torch.from_numpy(np.array(array)) for name, array in arrays.items()}
