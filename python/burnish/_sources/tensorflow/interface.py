"""What a model says of itself before it has seen a sample."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from burnish._base.calls import Arguments, Parameters
from burnish._base.framework import ValueInfo


@dataclass(frozen=True)
class Interface:
    name: str
    version: str
    threads: int
    parameters: Parameters
    arguments: Arguments | None
    """None, with no inputs, for a model that declares none: a subclass or a tf.Module."""
    inputs: list[ValueInfo]
    is_keras: bool = False
    is_double: bool = False
    notes: tuple[str, ...] = ()


def numpy_type(name: str) -> np.dtype[Any]:
    return np.dtype(name if name == "bool" else f"{name[0]}{int(name[1:]) // 8}")
