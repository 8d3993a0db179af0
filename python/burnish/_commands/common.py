"""What the commands share: their options, their samples, and the base of their results."""

import sys
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from burnish import _core
from burnish._errors import InputError
from burnish._package.package import Package
from burnish._samples.axes import DynamicAxes
from burnish._samples.data import DataOptions, Spooled, is_path, read_data, read_labels
from burnish._sources.prompts import read_prompts
from burnish._sources.table import open_source

ProgressFunction: TypeAlias = Callable[[str, int, int], object]


@dataclass(frozen=True)
class Result:
    report: dict[str, Any] = field(repr=False)
    """What the command prints with `--json`."""
    _summary: str = field(repr=False)

    def __str__(self) -> str:
        return self._summary.rstrip("\n")


def options_for(command: str, keywords: Mapping[str, Any]) -> dict[str, Any]:
    """A function's arguments as the core takes them, checked before any samples are read.

    The core picks those that its table has. One that is None takes the table's default.
    """
    reading, labels = keywords.get("data_options"), keywords.get("labels")
    if not isinstance(reading, DataOptions | None):
        raise InputError(
            f"data_options is of type {type(reading).__name__}.\nGive a burnish.DataOptions."
        )
    options = {"progress": None, **keywords, **vars(reading or DataOptions())}
    options["labels"] = None if labels is None else read_labels(labels)
    # Python raises a pending KeyboardInterrupt whenever the core calls this.
    options["stop_requested"] = lambda: False
    _core.OPTIONS[command](options)
    return options


def open_source_or_package(
    model: object, data: Any, params: Any, dynamic_axes: DynamicAxes = None, generates: bool = False
) -> AbstractContextManager[tuple[Any, Spooled]]:
    if not isinstance(model, Package):
        return open_source(model, data, params, dynamic_axes, generates)
    if params is not None or dynamic_axes:
        raise InputError(
            "a package has its weights and its axes.\nLeave out params and dynamic_axes."
        )
    return nullcontext((model._core, spool_for(model, data)))


def spool_for(package: Package, data: Any) -> Spooled:
    """Samples that are given as the package's source took them."""
    kind = package._call["kind"]
    if data is None or is_path(data):
        return Spooled(data)
    if kind == "generate":
        return read_prompts(data)
    if kind == "pytree" or (kind == "torch" and "torch" in sys.modules):
        from burnish._samples.spool import spool_for_package

        return spool_for_package(package._call, data)
    return read_data(data)
