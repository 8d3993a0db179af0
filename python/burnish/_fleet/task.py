"""What runs on a node."""

import dataclasses
import warnings
from dataclasses import dataclass
from typing import Any

import ray

import burnish
from burnish import _core
from burnish._fleet.parcels import Parcel, pack_package


@dataclass(frozen=True)
class Outcome:
    """An error is a value here, so that Ray retries only a task that it has lost."""

    result: Parcel | burnish.Error
    warnings: list[str]


def optimize(arguments: dict[str, Any], machine: str) -> Outcome:
    scratch = _core.ScratchFolder()

    def unpacked(values: dict[str, Any]) -> dict[str, Any]:
        return {
            name: value.unpack(scratch.path / name, ray.get) if isinstance(value, Parcel) else value
            for name, value in values.items()
        }

    keywords = unpacked(arguments)
    keywords["machine"] = machine or keywords.get("machine")
    if options := keywords.get("data_options"):
        keywords["data_options"] = dataclasses.replace(options, **unpacked(vars(options)))
    result: Parcel | burnish.Error
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", burnish.BurnishWarning)
        try:
            package = burnish.optimize(**keywords, progress=False)
            # The bytes travel as the task's result, which outlives this process.
            result = pack_package(package._core, lambda chunk: chunk)
            package._warn_if_live()
        except burnish.Error as error:
            result = type(error)(str(error).replace(f"{scratch.path}/", ""))
    ours = [str(item.message) for item in caught if item.category is burnish.BurnishWarning]
    return Outcome(result, ours)
