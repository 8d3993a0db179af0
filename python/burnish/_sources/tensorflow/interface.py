"""What a model says of itself before it has seen a sample."""

from dataclasses import dataclass

from burnish._base.calls import Arguments, Parameters
from burnish._base.tensor_info import ValueInfo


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
