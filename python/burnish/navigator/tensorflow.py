"""Optimize a Keras model, a tf.Module or a loaded SavedModel."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import burnish
from burnish._base.arrays import Arrays, as_batch
from burnish._samples.data import StrPath
from burnish._samples.kind import tensors_of
from burnish._samples.recording import Recording
from burnish._sources.tensorflow.hosts import host_of
from burnish._sources.tensorflow.model import Options, TensorFlowModel
from burnish.navigator._framework_source import input_axes, numbered
from burnish.navigator._names import TENSORFLOW_RUNTIMES, Formats, Runners, report_unused
from burnish.navigator._package import Package, optimized
from burnish.navigator._samples import chosen_items
from burnish.navigator._settings import Settings, read_settings
from burnish.navigator.configuration import (
    CustomConfig,
    DeviceKind,
    OptimizationProfile,
    SizedDataLoader,
    VerifyFunction,
)


class _Source:
    runtimes: tuple[str, ...] = TENSORFLOW_RUNTIMES

    def __init__(
        self,
        model: object,
        items: Iterable[Any],
        batching: bool,
        input_names: Sequence[str] | None,
        output_names: Sequence[str] | None,
    ) -> None:
        self.batching = self._wants_batching = batching
        self._model = model
        self._items: Recording[Any] = Recording()
        self._rows: Counter[int] = Counter()
        for item in items:
            if isinstance(item, Mapping) and set(item) == set(input_names or ()):
                # Tensors are numbered in this order, and each is to keep its own key.
                input_names = sorted(item)
            self._items.append(item)
            self._rows.update([len(each) for each in tensors_of(item) if each.ndim][:1])
        self._names = input_names, output_names
        self._opened: TensorFlowModel | None = None

    def optimize(self, settings: Settings) -> burnish.Package:
        inputs, outputs = self._names
        names = inputs or numbered("input"), outputs or numbered("output")
        export = Options(*names, self._wants_batching, input_axes(settings, outputs))
        model = self._opened = TensorFlowModel(host_of(self._model), export)
        model.take_example(next(iter(self._items)))
        self.batching = model.batched
        usual = self._rows.most_common(1)[0][0] if model.batched else None
        if usual is None and (settings.batch or settings.max_batch):
            report_unused("OptimizationProfile's batch size", f"{model.name} takes no plain batch.")
        options = settings.options(usual) | {"dynamic_axes": None}
        return burnish.optimize(model, self._items, **options)

    def batches(self, names: Sequence[str]) -> Iterator[Arrays]:
        assert self._opened is not None
        feeds = (feed for feed, _ in map(self._opened.feed, self._items))
        return feeds if self.batching else map(as_batch, feeds)


def optimize(
    model: Any,
    dataloader: SizedDataLoader,
    sample_count: int = 100,
    batching: bool = True,
    input_names: Sequence[str] | None = None,
    output_names: Sequence[str] | None = None,
    target_formats: Formats = None,
    target_device: DeviceKind | str | None = None,
    runners: Runners = None,
    optimization_profile: OptimizationProfile | None = None,
    workspace: StrPath | None = None,
    verbose: bool = False,
    debug: bool = False,
    verify_func: VerifyFunction | None = None,
    custom_configs: Iterable[CustomConfig] | None = None,
    **options: Any,
) -> Package:
    """Navigator's call. `options` are those of `burnish.optimize`, such as `max_drop`."""
    settings = read_settings(
        TENSORFLOW_RUNTIMES,
        batching=batching,
        target_formats=target_formats,
        target_device=target_device,
        runners=runners,
        optimization_profile=optimization_profile,
        workspace=workspace,
        verbose=verbose or debug,
        verify_func=verify_func,
        custom_configs=custom_configs,
        extra=options,
    )
    items = chosen_items(dataloader, sample_count, every=verify_func is not None)
    return optimized(_Source(model, items, batching, input_names, output_names), settings)
