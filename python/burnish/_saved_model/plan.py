"""What passes between the caller's process and TensorFlow's."""

from dataclasses import dataclass

from burnish._base.arrays import Array, Arrays


@dataclass(frozen=True)
class Signature:
    name: str
    batch: int | None
    exported: bytes
    """jax.export's form of a function from (variables, inputs) to outputs, each a list."""


@dataclass(frozen=True)
class Plan:
    variables: Arrays
    example: Arrays
    output_names: list[str]
    signatures: list[Signature]
    gradients: bool
    xla: bool
    x64: bool


@dataclass(frozen=True)
class Trial:
    signature: str
    inputs: Arrays
    cotangents: Arrays
    """By output. If there are any, gradients are asked for."""


@dataclass(frozen=True)
class Answer:
    outputs: Arrays
    gradients: list[Array]


def is_float(array: Array) -> bool:
    return "float" in array.dtype.name
