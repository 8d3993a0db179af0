"""The packages of parts in a folder."""

from __future__ import annotations

import contextlib
import json
import re
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote

from burnish import _core
from burnish._errors import Error, InputError, Unsupported, first_line, warn
from burnish._package.package import load

if TYPE_CHECKING:
    from burnish._pipeline.part import Part

_PACKAGE_ENTRIES = {"manifest.json", "report.html", "files"}


def _stem(part: Part) -> str:
    return quote(part.name, safe="")


def _saved(part: Part, folder: Path) -> list[tuple[int, Path]]:
    pattern = re.compile(rf"{re.escape(_stem(part))}\.(\d+)\.burnish")
    entries = folder.iterdir() if folder.is_dir() else ()
    return sorted((int(m[1]), path) for path in entries if (m := pattern.fullmatch(path.name)))


def namesake(part: Part, folder: Path) -> Path | None:
    """A package under the part's name that was made from another module."""
    origin = part.origin()
    for _, path in _saved(part, folder):
        with contextlib.suppress(Error):  # What is no package is never replaced.
            if origin.difference(json.loads(_core.load_quietly(path).call())):
                return path
    return None


def remove_saved(part: Part, folder: Path, first: int = 0) -> None:
    for path in (path for number, path in _saved(part, folder) if number >= first):
        if path.is_symlink() or {entry.name for entry in path.glob("*")} != _PACKAGE_ENTRIES:
            raise InputError(f"{path} is out of date, but is not a plain package.\nMove it away.")
        shutil.rmtree(path)


def save_parts(folders: Mapping[Part, Path], replace: bool = False) -> None:
    matching = {part: folder for part, folder in folders.items() if part.still_matches()}
    if not matching:
        raise InputError("no part is optimized.\nRecord some calls, and call optimize().")
    for part, folder in matching.items():
        if not replace and (other := namesake(part, folder)):
            raise InputError(
                f"{other} was made from another module than the part '{part.name}' is now.\n"
                "Give another folder, or replace=True."
            )
    failures = []
    for part, folder in matching.items():
        count = 0
        for package in part.packages:
            try:
                package.save(folder / f"{_stem(part)}.{count}.burnish")
                count += 1
            except Unsupported as error:
                failures.append(f"the part '{part.name}' is not saved: {first_line(error)}.")
        if count:
            remove_saved(part, folder, first=count)
    for failure in failures:
        warn(failure)


def load_parts(folders: Mapping[Part, Path], threads: int | None, required: bool) -> None:
    found = {
        part: tuple(load(path, threads=threads) for _, path in _saved(part, folder))
        for part, folder in folders.items()
    }
    if required and not any(found.values()):
        raise InputError(
            f"{next(iter(folders.values()))} has no package for the parts "
            f"{[part.name for part in folders]}.\nOptimize and save them first, under these names."
        )
    for part, packages in found.items():
        origin = part.origin()
        for other in filter(None, (origin.difference(package._call) for package in packages)):
            raise InputError(
                f"the part '{part.name}' in {folders[part]} was made from other {other} than the "
                f"module has now.\nGive it those {other} first, or optimize it again."
            )
    for part, packages in found.items():
        part.install(packages)
    for part in (part for part, packages in found.items() if not packages):
        warn(f"{folders[part]} has no package for the part '{part.name}', which runs the original.")
