"""What a framework supplies, so that a `FrameworkSource` can stand for its models."""

import contextlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, Protocol, TypeVar

from burnish._base import trees
from burnish._base.arrays import Array, Arrays
from burnish._base.calls import Arguments, Namer, Names, Parameters
from burnish._base.framework import Exporter, Runner, Shapes
from burnish._base.tensor_info import ValueInfo
from burnish._errors import Unsupported
from burnish._samples.axes import Dims, DynamicAxes
from burnish._samples.items import Reader, readers_for


@dataclass(frozen=True)
class Options:
    params: Any = None
    """The weights, if the model does not hold them."""
    dynamic_axes: DynamicAxes = None
    input_names: Names = None
    output_names: Names = None
    batched: bool = True
    """Whether the first axis may count samples."""
    opset: int | None = None
    is_part: bool = False
    """Whether the caller goes on using the model, and may read what a call leaves in it."""


class FlatModel(Protocol):
    """The model as a function from named arrays to named arrays, for one kind of call."""

    arguments: Arguments
    input_names: list[str]

    def attempt(self, arrays: Arrays) -> Arrays | None:
        """The outputs, or None if the model refuses these inputs."""


@dataclass(frozen=True)
class Example:
    """The call that the model is exported on."""

    arrays: Arrays
    dims: Dims
    seen: Sequence[Shapes]
    """Those of the samples, each once."""
    other: Arrays
    """A second sample."""


@dataclass(frozen=True)
class Prepared:
    dims: Dims
    result: trees.Tree
    outputs: Arrays
    """Of the example. Empty if that does not fit the model, which the core then explains."""
    tensors: Mapping[str, Any]
    """The example, as a caller of the package would hold it."""
    threads: int
    runners: Sequence[Runner]
    exporters: list[Exporter]
    call: Mapping[str, Any] = field(default_factory=lambda: {"kind": "pytree"})
    """What the package stores beside its arguments and its result."""
    scope: Callable[[], contextlib.AbstractContextManager[object]] = contextlib.nullcontext
    """The framework's settings, under which a call of the package is timed."""


_Flat = TypeVar("_Flat", bound=FlatModel)


class Adapter(ABC, Generic[_Flat]):
    declared: Arguments | None = None
    """The one call that the model takes. Then `inputs` is binding."""
    needs_rows = False
    """As for `takes_batches`."""
    row_tolerance = 1e-2
    """By how much independent rows may differ in a batch, through the order of their sums."""
    channels_first = True
    """Whether that is the custom for images. If not, the model is tried both ways."""

    def __init__(self, name: str, parameters: Parameters, options: Options) -> None:
        self.name = name
        self.parameters = parameters
        self.options = options
        self.inputs: list[ValueInfo] = []
        self.notes: list[str] = []

    @abstractmethod
    def array(self, value: Any, name: str) -> Array:
        """In the type that the model takes."""

    @abstractmethod
    def flatten(self, arguments: Arguments, tensors: dict[str, Any]) -> _Flat:
        """Raises InputError or Unsupported if the model cannot be called so."""

    @abstractmethod
    def prepare(self, flat: _Flat, example: Example) -> Prepared:
        """Raises RuntimeFailure if the model fails on the example."""

    def items(self, data: Any) -> Any:
        """The caller's data, as `items_of` takes it."""
        return data

    def readers(self, first: Any) -> list[Reader]:
        """The ways to read items like this one, the likeliest first."""
        return readers_for(self.parameters, first)

    def widen(self, flat: _Flat, inputs: list[ValueInfo], arrays: Arrays, dims: Dims) -> Dims:
        """With the axes that are dynamic by the framework's custom."""
        return dims


def result_tree(
    name: str, result: Any, outputs: Namer, narrow_type: Callable[[trees.Path, Any], str]
) -> trees.Tree:
    """`narrow_type` gives a tensor's `Leaf.dtype`."""

    def leaf(path: trees.Path, tensor: Any) -> trees.Leaf:
        return trees.Leaf(outputs(path, None).name, narrow_type(path, tensor))

    tree = trees.tree_of(result, leaf)
    outputs.check_count("output")
    if not outputs.tensors:
        raise Unsupported(f"{name} returns no tensor.\nWrap it in a model that does.")
    for node in trees.walk(tree):
        if isinstance(node, trees.Constant) and not node.is_plain():
            raise Unsupported(
                f"{name} returns {node.text}, which a package cannot hold.\n"
                "Wrap it in a model that leaves that out."
            )
    return tree
