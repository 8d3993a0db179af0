"""A PyTorch module under Navigator's conventions."""

import inspect
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import torch

import burnish
from burnish._arrays import Arrays
from burnish._calls import Call
from burnish._errors import InputError
from burnish._kind import Kind
from burnish._torch.model import ExportOptions, TorchModel
from burnish.navigator._names import TORCH_RUNTIMES, report_unused
from burnish.navigator._samples import as_batch, feed_of
from burnish.navigator._settings import Settings


class TorchSource:
    runtimes: tuple[str, ...] = TORCH_RUNTIMES

    def __init__(
        self,
        module: object,
        batching: bool,
        input_names: Sequence[str] | None,
        output_names: Sequence[str] | None,
    ) -> None:
        if not isinstance(module, torch.nn.Module):
            raise InputError(
                f"the model is of type {type(module).__name__}.\nGive a torch.nn.Module."
            )
        self.batching = self._wants_batching = batching
        self._module = module
        self._input_names = input_names
        self._output_names = output_names
        self._kind = Kind()

    def add_items(self, items: Iterable[Any]) -> None:
        for item in items:
            if isinstance(item, Mapping) and set(item) == set(self._input_names or ()):
                # Tensors are numbered in this order, and each is to keep its own key.
                self._input_names = sorted(item)
            self._kind.add(_call_of(item, self._module.forward))

    def optimize(self, settings: Settings) -> burnish.Package:
        names = self._input_names, self._output_names
        package = optimize_kind(self._module, self._kind, self._wants_batching, names, settings)
        self.batching = package._call["batched"] and all(info.shape for info in package.inputs)
        return package

    def batches(self, names: Sequence[str]) -> Iterator[Arrays]:
        feeds = (feed_of(call, names) for call in self._kind.calls)
        return feeds if self.batching else map(as_batch, feeds)


def optimize_kind(
    module: torch.nn.Module,
    kind: Kind,
    batching: bool,
    names: tuple[Sequence[str] | None, Sequence[str] | None],
    settings: Settings,
    calls: Iterable[Call] | None = None,
) -> burnish.Package:
    """`names` are the inputs' and the outputs'. `calls` are some of the kind's, by default all."""
    inputs, outputs = names
    # Scripts name the outputs' axes too, which follow from the inputs'.
    axes = {
        name: axes
        for name, axes in settings.dynamic_axes.items()
        if not (name in outputs if outputs else name.startswith("output__"))
    }
    export = ExportOptions(
        input_names=inputs or _numbered("input"),
        output_names=outputs or _numbered("output"),
        batched=None if batching else False,
        dynamic_axes=axes | (settings.extra.get("dynamic_axes") or {}),
        opset=settings.opset,
    )
    model = TorchModel(module, export)
    usual = kind.usual_batch(model) if batching else None
    if usual is None and (settings.batch or settings.max_batch):
        report_unused("OptimizationProfile's batch size", f"{model.name} takes no plain batch.")
    options = settings.options(usual) | {"dynamic_axes": None}
    return burnish.optimize(model, kind.calls if calls is None else calls, **options)


def _numbered(prefix: str) -> Callable[[int], str]:
    return lambda number: f"{prefix}__{number}"


def _call_of(item: Any, forward: Callable[..., Any]) -> Call:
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
