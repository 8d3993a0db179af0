"""Where optimized parts are kept for later runs."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from burnish._errors import Error, first_line, warn
from burnish._pipeline import saved
from burnish._samples.data import StrPath
from burnish.navigator._names import check_device, report_unused
from burnish.navigator._package import listed_strategies
from burnish.navigator.configuration import (
    MaxThroughputWithLatencyBudgetStrategy,
    RuntimeSearchStrategy,
    SelectedRuntimeStrategy,
)

if TYPE_CHECKING:
    from burnish._pipeline.part import Part


def _default_cache_dir() -> Path:
    if folder := os.environ.get("MODEL_NAVIGATOR_DEFAULT_CACHE_DIR"):
        return Path(folder)
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "burnish/navigator"


@dataclass
class InplaceConfig:
    cache_dir: StrPath = field(default_factory=_default_cache_dir)
    """Where `optimize` saves the parts, and `load_optimized` finds them."""

    def __setattr__(self, name: str, value: object) -> None:
        if name != "cache_dir":
            report_unused(f"inplace_config.{name}", "Only cache_dir has one.")
        super().__setattr__(name, value)


inplace_config = InplaceConfig()


def _own_folder(part: Part) -> Path:
    origin = part.origin()
    key = hashlib.sha256(f"{part.name} {origin.weights} {origin.code}".encode()).hexdigest()
    return Path(inplace_config.cache_dir) / key[:32]


def _folder_to_save(part: Part) -> Path:
    """Every script shares the cache, and another may have a module of this name."""
    own = _own_folder(part)
    return own if own.is_dir() or saved.namesake(part, own.parent) else own.parent


def save_parts(parts: list[Part]) -> None:
    try:
        folders = {part: _folder_to_save(part) for part in parts}
        for part, folder in folders.items():
            if part.kinds and not part.packages:
                saved.remove_saved(part, folder)
        saved.save_parts(folders)
    except Error as error:
        warn(f"the parts are in place, but not saved for later runs: {first_line(error)}.")


def load_parts(
    parts: list[Part], strategies: Sequence[RuntimeSearchStrategy] | None, device: object
) -> None:
    check_device("device", device)
    first = listed_strategies(strategies)[0]
    if isinstance(first, SelectedRuntimeStrategy | MaxThroughputWithLatencyBudgetStrategy):
        report_unused(str(first), "A part runs its winner; OptimizeConfig.runners limits the race.")
    for part in parts:
        part.module.eval()
    missing = [part for part in parts if not part.still_matches()]
    own = {part: _own_folder(part) for part in missing}
    folders = {part: folder if folder.is_dir() else folder.parent for part, folder in own.items()}
    if missing:
        saved.load_parts(folders, None, required=len(missing) == len(parts))
