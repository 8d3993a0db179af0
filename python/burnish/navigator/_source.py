"""A model with its samples: what a package was made from, and can be made from again."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

import burnish
from burnish import _core
from burnish._base.arrays import Arrays, as_batch
from burnish._errors import InputError, first_line
from burnish._samples.recording import Recording
from burnish.navigator._names import ONNX_RUNTIMES
from burnish.navigator._samples import feed_of, rows_of
from burnish.navigator._settings import Settings


class Source(Protocol):
    batching: bool
    runtimes: tuple[str, ...]

    def optimize(self, settings: Settings) -> burnish.Package: ...

    def batches(self) -> Iterator[Arrays]:
        """The samples to save, under the package's input names. The first axis counts them."""


@dataclass
class OnnxSource:
    model: Path
    batching: bool
    scratch: _core.ScratchFolder | None = None
    """Holds the model, if it came from an archive."""
    runtimes: tuple[str, ...] = ONNX_RUNTIMES
    shapes: dict[str, tuple[int, ...]] = field(default_factory=dict)
    """Of a batch, for a model that was saved without its samples."""
    _batches: Recording[Arrays] = field(default_factory=Recording)
    _sizes: Counter[int] = field(default_factory=Counter)

    def add(self, batch: Arrays) -> None:
        self._sizes[rows_of(batch.values())] += 1
        self._batches.append(batch)

    def add_items(self, items: Iterable[Any]) -> None:
        names = [name for name, _ in input_ranks(self.model)]
        for item in items:
            feed = feed_of(_matched(item, names), names)
            self.add(feed if self.batching else as_batch(feed))

    def optimize(self, settings: Settings) -> burnish.Package:
        # The core takes a batch size that the model fixes.
        usual = max(self._sizes, key=self._sizes.__getitem__, default=1) if self.batching else None
        shapes = {name: shape[not self.batching :] for name, shape in self.shapes.items()}
        if shapes and not self._sizes and self.batching:
            usual = next(iter(shapes.values()))[0]
        options = settings.options(usual)
        if shapes and not self._sizes:
            options.setdefault("shapes", shapes)
        if options["batch"] == 1 and settings.batch is None and "batch" not in settings.extra:
            del options["batch"]
        return burnish.optimize(self.model, self._batches if self._sizes else None, **options)

    def batches(self) -> Iterator[Arrays]:
        return iter(self._batches)


def input_ranks(model: Path) -> list[tuple[str, int]]:
    """Each input's name and rank, in the graph's order."""
    import onnx
    from google.protobuf.message import DecodeError

    try:
        graph = onnx.load(model, format="protobuf", load_external_data=False).graph
    except (OSError, DecodeError) as error:
        raise InputError(
            f"{model} cannot be read as an ONNX model: {first_line(error)}.\n"
            "Give the path of an ONNX file."
        ) from error
    weights = {tensor.name for tensor in graph.initializer}
    inputs = [value for value in graph.input if value.name not in weights]
    return [(value.name, len(value.type.tensor_type.shape.dim)) for value in inputs]


def _matched(item: Any, names: list[str]) -> Any:
    """A dict is never matched to a graph's inputs by the order of its keys."""
    if not isinstance(item, Mapping) or all(name in item for name in names) or len(names) == 1:
        return item
    numbered = [f"input__{number}" for number in range(len(names))]
    if set(item) != set(numbered):
        raise InputError(
            f"a dataloader item has the keys {list(item)}, but the model's inputs are {names}.\n"
            "Use the model's names, or give a tuple in that order."
        )
    return [item[key] for key in numbered]
