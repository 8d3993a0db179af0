"""The recorded calls of one kind."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from burnish._base import trees
from burnish._base.calls import Call
from burnish._errors import Unsupported
from burnish._samples.recording import Recording


def tensors_of(item: Any) -> list[Any]:
    """Depth first, with positional arguments first and a dict's keys in sorted order."""
    tensors = []

    def collect(_: trees.Path, tensor: Any) -> trees.Leaf:
        tensors.append(tensor)
        return trees.Leaf("")

    trees.tree_of((item.args, item.kwargs) if isinstance(item, Call) else item, collect)
    return tensors


@dataclass
class Kind:
    calls: Recording[Call] = field(default_factory=Recording)
    rows: Counter[int] = field(default_factory=Counter)
    input_changes: int = 0

    def add(self, call: Call) -> None:
        self.calls.append(call)
        self.rows[next((len(tensor) for tensor in tensors_of(call) if tensor.ndim), 1)] += 1

    def usual_batch(self, source: Any) -> int | None:
        """None if the `FrameworkSource` cannot take other numbers of these samples in one call."""
        return self.rows.most_common(1)[0][0] if source.take_batch(next(iter(self.calls))) else None

    def check_pure(self) -> None:
        if self.input_changes:
            raise Unsupported(
                "it changes an input in place, which a package would not.\n"
                "Make it work on a copy, or wrap the modules in it."
            )
