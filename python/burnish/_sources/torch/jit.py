"""TorchScript. Later versions of PyTorch keep its functions, but not their names in torch.jit."""

import importlib
from collections.abc import Callable
from typing import Any

import torch

from burnish._errors import Unsupported

_HOMES = {
    "freeze": "_freeze",
    "load": "_serialization",
    "optimize_for_inference": "_freeze",
    "script": "_script",
    "trace": "_trace",
}


def jit(name: str) -> Callable[..., Any]:
    try:
        home = "torch.jit" if hasattr(torch.jit, name) else f"torch.jit.{_HOMES[name]}"
        function: Callable[..., Any] = getattr(importlib.import_module(home), name)
    except (ImportError, AttributeError):
        raise Unsupported(
            f"PyTorch {torch.__version__} has no TorchScript.\nUse an earlier one, or a .pt2 file."
        ) from None
    return function
