"""A JAX function under Navigator's conventions."""

from collections.abc import Iterable
from typing import Any

import burnish
from burnish._sources.jax.functions import function_of
from burnish._sources.jax.model import ExportOptions, JaxModel
from burnish.navigator._framework_source import (
    FrameworkSource,
    call_of,
    input_axes,
    numbered,
    optimize_calls,
)
from burnish.navigator._names import JAX_RUNTIMES
from burnish.navigator._settings import Settings


class JaxSource(FrameworkSource):
    runtimes: tuple[str, ...] = JAX_RUNTIMES

    def __init__(self, model: object, params: Any, batching: bool) -> None:
        super().__init__(batching)
        self._function = function_of(model, params, by_keyword=True)

    def add_items(self, items: Iterable[Any]) -> None:
        for item in items:
            self._kind.add(call_of(item, self._function.like))

    def _optimize(self, settings: Settings) -> burnish.Package:
        export = ExportOptions(
            input_names=numbered("input"),
            output_names=numbered("output"),
            batched=None if self._wants_batching else False,
            dynamic_axes=input_axes(settings, None),
        )
        model = JaxModel(self._function, export)
        return optimize_calls(model, self._kind, self._wants_batching, settings)
