"""A PyTorch module under Navigator's conventions."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import torch

import burnish
from burnish._base.calls import Call
from burnish._errors import InputError
from burnish._samples.kind import Kind
from burnish._sources.torch.model import ExportOptions, TorchModel
from burnish.navigator._framework_source import (
    FrameworkSource,
    call_of,
    input_axes,
    numbered,
    optimize_calls,
)
from burnish.navigator._names import TORCH_RUNTIMES
from burnish.navigator._settings import Settings


class TorchSource(FrameworkSource):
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
        super().__init__(batching)
        self._module = module
        self._input_names = input_names
        self._output_names = output_names

    def add_items(self, items: Iterable[Any]) -> None:
        for item in items:
            if isinstance(item, Mapping) and set(item) == set(self._input_names or ()):
                # Tensors are numbered in this order, and each is to keep its own key.
                self._input_names = sorted(item)
            self._kind.add(call_of(item, self._module.forward))

    def _optimize(self, settings: Settings) -> burnish.Package:
        names = self._input_names, self._output_names
        return optimize_kind(self._module, self._kind, self._wants_batching, names, settings)


def optimize_kind(
    module: torch.nn.Module,
    kind: Kind,
    batching: bool,
    names: tuple[Sequence[str] | None, Sequence[str] | None],
    settings: Settings,
    calls: Iterable[Call] | None = None,
    is_part: bool = False,
) -> burnish.Package:
    """`names` are the inputs' and the outputs'. `calls` are some of the kind's, by default all."""
    inputs, outputs = names
    export = ExportOptions(
        input_names=inputs or numbered("input"),
        output_names=outputs or numbered("output"),
        batched=None if batching else False,
        dynamic_axes=input_axes(settings, outputs),
        opset=settings.opset,
        is_part=is_part,
    )
    return optimize_calls(TorchModel(module, export), kind, batching, settings, calls)
