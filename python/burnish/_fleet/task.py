"""What runs on a node."""

import dataclasses
import json
import warnings
from dataclasses import dataclass
from typing import Any

import ray

import burnish
from burnish import _core
from burnish._fleet.transfer import PackedFiles, pack_package


@dataclass(frozen=True)
class Outcome:
    """An error is a value here, so that only a task that was lost is tried again."""

    result: PackedFiles | burnish.Error
    warnings: list[str]


def _threads(asked: int | None, cpus: float) -> int | None:
    """Ray only counts a node's processors, and does not keep a task to them."""
    most = max(1, int(cpus))
    wanted = json.loads(_core.hardware())["cores"] if asked is None else asked
    return most if wanted > most else asked


def optimize(arguments: dict[str, Any], machine: str, cpus: float) -> Outcome:
    scratch = _core.ScratchFolder()

    def unpacked(values: dict[str, Any]) -> dict[str, Any]:
        return {
            name: value.unpack(scratch.path / name, ray.get)
            if isinstance(value, PackedFiles)
            else value
            for name, value in values.items()
        }

    keywords = unpacked(arguments)
    keywords["machine"] = machine or keywords.get("machine")
    keywords["threads"] = _threads(keywords.get("threads"), cpus)
    if options := keywords.get("data_options"):
        keywords["data_options"] = dataclasses.replace(options, **unpacked(vars(options)))
    result: PackedFiles | burnish.Error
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
