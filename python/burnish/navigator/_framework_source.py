"""A framework's model and its calls, under Navigator's conventions."""

import inspect
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import burnish
from burnish._base.arrays import Arrays, as_batch
from burnish._base.calls import Call
from burnish._samples.kind import Kind
from burnish.navigator._names import report_unused
from burnish.navigator._samples import feed_of
from burnish.navigator._settings import Settings


class FrameworkSource:
    """A subclass says how its model is optimized."""

    def __init__(self, batching: bool) -> None:
        self.batching = self._wants_batching = batching
        self._kind = Kind()

    def _optimize(self, settings: Settings) -> burnish.Package:
        raise NotImplementedError

    def optimize(self, settings: Settings) -> burnish.Package:
        package = self._optimize(settings)
        self.batching = package._call["batched"] and all(info.shape for info in package.inputs)
        return package

    def batches(self, names: Sequence[str]) -> Iterator[Arrays]:
        feeds = (feed_of(call, names) for call in self._kind.calls)
        return feeds if self.batching else map(as_batch, feeds)


def input_axes(settings: Settings, outputs: Sequence[str] | None) -> dict[str, Any]:
    """Scripts name the outputs' dynamic axes too, which follow from the inputs'."""
    axes = {
        name: axes
        for name, axes in settings.dynamic_axes.items()
        if not (name in outputs if outputs else name.startswith("output__"))
    }
    return axes | dict(settings.extra.get("dynamic_axes") or {})


def optimize_calls(
    model: Any, kind: Kind, batching: bool, settings: Settings, calls: Iterable[Call] | None = None
) -> burnish.Package:
    """`calls` are some of the kind's, by default all."""
    usual = kind.usual_batch(model) if batching else None
    if usual is None and (settings.batch or settings.max_batch):
        report_unused("OptimizationProfile's batch size", f"{model.name} takes no plain batch.")
    options = settings.options(usual) | {"dynamic_axes": None}
    return burnish.optimize(model, kind.calls if calls is None else calls, **options)


def numbered(prefix: str) -> Callable[[int], str]:
    return lambda number: f"{prefix}__{number}"


def call_of(item: Any, forward: Callable[..., Any]) -> Call:
    """A dict at the end of a tuple holds keywords, if the module takes those."""
    if isinstance(item, Call):
        return item
    if isinstance(item, Mapping):
        return Call(**item)
    if not isinstance(item, tuple | list):
        return Call(item)
    if item and isinstance(item[-1], Mapping):
        try:
            inspect.signature(forward).bind(*item[:-1], **item[-1])
        except (TypeError, ValueError):
            return Call(*item)
        return Call(*item[:-1], **item[-1])
    return Call(*item)
