"""A framework's model and its calls, under Navigator's conventions."""

import inspect
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import burnish
from burnish._base.arrays import Arrays, as_batch
from burnish._base.calls import Call
from burnish._samples.kind import Kind
from burnish._sources.adapter import Options
from burnish._sources.source import FrameworkSource
from burnish.navigator._names import report_unused
from burnish.navigator._settings import OptimizeConfig, Settings


class RecordedSource:
    """Each race opens the model anew."""

    def __init__(
        self,
        runtimes: tuple[str, ...],
        open_model: Callable[[Options], FrameworkSource],
        config: OptimizeConfig,
        items: Iterable[Any],
        forward: Callable[..., Any] | None = None,
    ) -> None:
        """Items are the arguments of `forward`. Without that, the framework reads them."""
        self.runtimes = runtimes
        self.batching = config.batching
        self._open_model = open_model
        self._kind = Kind()
        for item in items:
            if isinstance(item, Mapping) and set(item) == set(config.input_names or ()):
                # Tensors are numbered in this order, and each is to keep its own key.
                config = replace(config, input_names=sorted(item))
            self._kind.add(_call_of(item, forward) if forward else item)
        self._config = config

    def optimize(self, settings: Settings) -> burnish.Package:
        model = self._open_model(export_options(self._config, settings))
        package = optimize_calls(model, self._kind, settings, self._kind.calls)
        self.batching = package._call["batched"] and all(info.shape for info in package.inputs)
        self._feed = model.feeder()
        return package

    def batches(self) -> Iterator[Arrays]:
        feeds = map(self._feed, self._kind.calls)
        return feeds if self.batching else map(as_batch, feeds)


def export_options(config: OptimizeConfig, settings: Settings) -> Options:
    outputs = config.output_names
    # Scripts name the outputs' dynamic axes too, which follow from the inputs'.
    axes = {
        name: axes
        for name, axes in settings.dynamic_axes.items()
        if not (name in outputs if outputs else name.startswith("output__"))
    }
    return Options(
        dynamic_axes=axes | dict(settings.extra.get("dynamic_axes") or {}),
        input_names=config.input_names or "input__{}".format,
        output_names=outputs or "output__{}".format,
        batched=config.batching,
        opset=settings.opset,
    )


def optimize_calls(
    model: FrameworkSource, kind: Kind, settings: Settings, calls: Iterable[Call]
) -> burnish.Package:
    """`calls` are the kind's, or some of them."""
    usual = kind.usual_batch(model)
    if usual is None and (settings.batch or settings.max_batch):
        report_unused("OptimizationProfile's batch size", f"{model.name} takes no plain batch.")
    return burnish.optimize(model, calls, **settings.options(usual) | {"dynamic_axes": None})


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
