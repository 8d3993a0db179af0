"""Optimize the modules in a pipeline, and leave the code between them as it is."""

from __future__ import annotations

import html
import re
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias
from urllib.parse import quote

from burnish._data import StrPath
from burnish._errors import Error, InputError, Unsupported, first_line, warn
from burnish._kind import Kind
from burnish._optimize import optimize
from burnish._package import Package, load

if TYPE_CHECKING:
    from burnish._part import Part

Optimizer: TypeAlias = Callable[["Part", Kind], Package]

# A constant that varies, such as a step number, makes a kind of every call.
MAX_KINDS = 8
_PACKAGE_ENTRIES = {"manifest.json", "report.html", "files"}


def wrap(pipeline: object, /, *names: str) -> Parts:
    """Take over the calls of some of a pipeline's PyTorch modules.

    Args:
        pipeline: A module, a dict, or any object that holds modules.
        names: Paths of attributes, keys and indices, such as "head.fc" or "blocks.0". For a dict
            the default is every key.
    """
    if not names and isinstance(pipeline, Mapping):
        names = tuple(pipeline)
    if not names or not all(isinstance(name, str) for name in names):
        raise InputError(
            f"the parts are named {list(names)}.\n"
            'Give each as a string, as in wrap(pipeline, "encoder", "head.fc").'
        )
    modules = [(name, _find(pipeline, name)) for name in names]
    from burnish._part import Part

    parts: list[Part] = []
    try:
        parts.extend(Part(name, module) for name, module in modules)
    except Error:
        Parts(parts).unwrap()
        raise
    return Parts(parts)


def _find(pipeline: Any, name: str) -> object:
    if isinstance(pipeline, Mapping) and name in pipeline:
        return pipeline[name]
    for step in name.split("."):
        if isinstance(pipeline, Mapping) and step in pipeline:
            pipeline = pipeline[step]
        elif isinstance(pipeline, list | tuple) and step.isdecimal() and int(step) < len(pipeline):
            pipeline = pipeline[int(step)]
        elif hasattr(pipeline, step):
            pipeline = getattr(pipeline, step)
        else:
            children = list(getattr(pipeline, "_modules", ()))
            raise InputError(
                f"there is no part '{name}': the {type(pipeline).__name__} has no '{step}'.\n"
                + (f"It has {', '.join(children)}." if children else "Check the name.")
            )
    return pipeline


class Parts:
    """Wrapped modules, from `wrap`. `str(parts)` has each one's tables and verdicts."""

    def __init__(self, parts: Iterable[Part]) -> None:
        self._parts = {part.name: part for part in parts}

    @property
    def packages(self) -> dict[str, tuple[Package, ...]]:
        """By part, a package for each kind of call, the most frequent first."""
        return {name: part.packages for name, part in self._parts.items()}

    @contextmanager
    def recording(self) -> Iterator[None]:
        """Run the originals, and add their calls to those that were recorded before."""
        before = [(part, part.recording) for part in self._parts.values()]
        for part, _ in before:
            part.recording = True
        try:
            yield
        finally:
            for part, was in before:
                part.recording = was

    def optimize(self, *names: str, **options: Any) -> None:
        """Optimize the named parts, or all, on their recorded calls, and put the results in place.

        `options` are those of `burnish.optimize`, and apply to each part and kind of call alone.
        What cannot be optimized stays as it is, with a warning; if nothing can, that is an error.
        """
        if unknown := [name for name in names if name not in self._parts]:
            raise InputError(
                f"there is no part '{unknown[0]}'.\nChoose from {', '.join(self._parts)}."
            )

        from burnish._torch.model import ExportOptions, TorchModel

        export = ExportOptions(dynamic_axes=options.pop("dynamic_axes", None))

        def optimizer(part: Part, kind: Kind) -> Package:
            model = TorchModel(part.source(), export, name=part.name)
            usual: dict[str, Any] = {"batch": kind.usual_batch(model)}
            return optimize(model, kind.calls, **usual | options)

        optimize_parts([self._parts[name] for name in names or self._parts], optimizer)

    def save(self, folder: StrPath) -> None:
        """Write each package as `NAME.N.burnish`, in place of those parts' earlier ones."""
        matching = [part for part in self._parts.values() if part.still_matches()]
        if not matching:
            raise InputError("no part is optimized.\nRecord some calls, and call optimize().")
        failures = []
        for part in matching:
            count = 0
            for package in part.packages:
                try:
                    package.save(Path(folder) / f"{_stem(part)}.{count}.burnish")
                    count += 1
                except Unsupported as error:
                    failures.append(f"the part '{part.name}' is not saved: {first_line(error)}.")
            remove_saved(part, Path(folder), first=count)
        for failure in failures:
            warn(failure)

    def load(self, folder: StrPath, *, threads: int | None = None) -> None:
        """Put saved packages in place. If one was made from other weights, none is."""
        self._load(folder, threads, required=True)

    def _load(self, folder: StrPath, threads: int | None, required: bool) -> None:
        found = {
            part: tuple(load(path, threads=threads) for _, path in _saved(part, Path(folder)))
            for part in self._parts.values()
        }
        if required and not any(found.values()):
            raise InputError(
                f"{folder} has no package for the parts {list(self._parts)}.\n"
                "Optimize and save them first, under these names."
            )
        for part, packages in found.items():
            if packages and {p._fingerprint for p in packages} != {part.fingerprint()}:
                raise InputError(
                    f"the part '{part.name}' in {folder} was made from other weights than the "
                    "module has now.\nLoad those weights first, or optimize it again."
                )
        for part, packages in found.items():
            part.install(packages)
        for part in (part for part, packages in found.items() if not packages):
            warn(f"{folder} has no package for the part '{part.name}', which runs the original.")

    def unwrap(self) -> None:
        """Leave the modules as they were, and forget the recorded calls."""
        for part in self._parts.values():
            part.unwrap()
            part.forget()

    def __str__(self) -> str:
        return "\n\n".join(
            f"{name}:\n{package}"
            for name, packages in self.packages.items()
            for package in packages or ["Not optimized."]
        )

    def __repr__(self) -> str:
        return f"<burnish.Parts {', '.join(self._parts)}>"

    def _repr_html_(self) -> str:
        return "".join(
            f"<h4>{html.escape(name)}</h4>"
            + ("".join(package._repr_html_() for package in packages) or "<p>Not optimized.</p>")
            for name, packages in self.packages.items()
        )


def optimize_parts(parts: list[Part], optimizer: Optimizer) -> None:
    """Warnings wait for the end, so that a filter that raises them loses no work."""
    failures: list[tuple[str, Error]] = []
    succeeded = False
    for part in parts:
        packages = _optimize_part(part, optimizer, failures)
        if packages:
            part.install(packages)
            succeeded = True
        if any(map(_was_interrupted, packages)):
            break
    if failures and not succeeded:
        subject, error = failures[0]
        raise type(error)(f"{subject} cannot be optimized: {error}") from error
    for subject, error in failures:
        warn(f"{subject} is not optimized: {' '.join(str(error).splitlines())}")


def _optimize_part(
    part: Part, optimizer: Optimizer, failures: list[tuple[str, Error]]
) -> tuple[Package, ...]:
    subject = f"the part '{part.name}'"
    some = f"a kind of call of {subject}"
    kinds = sorted(part.kinds.values(), key=lambda kind: -len(kind.calls))
    if part.unrecorded:
        failures.append((some if kinds else subject, part.unrecorded))
    elif not kinds:
        cause = "no call of it was recorded.\nRecord a run of the pipeline that calls it."
        failures.append((subject, InputError(cause)))
    if len(kinds) > MAX_KINDS:
        cause = (
            f"there are {len(kinds)} kinds, and only the {MAX_KINDS} most frequent are taken.\n"
            "Pass a number that varies as a tensor."
        )
        failures.append((some, Unsupported(cause)))

    packages: list[Package] = []
    for kind in kinds[:MAX_KINDS]:
        try:
            kind.check_pure()
            packages.append(optimizer(part, kind))
        except Error as error:
            failures.append((some if len(kinds) > 1 else subject, error))
        if packages and _was_interrupted(packages[-1]):
            break
    return tuple(packages)


def _was_interrupted(package: Package) -> bool:
    return bool(package.report["ended_early"] == "interrupted")


def _stem(part: Part) -> str:
    return quote(part.name, safe="")


def _saved(part: Part, folder: Path) -> list[tuple[int, Path]]:
    pattern = re.compile(rf"{re.escape(_stem(part))}\.(\d+)\.burnish")
    entries = folder.iterdir() if folder.is_dir() else ()
    return sorted((int(m[1]), path) for path in entries if (m := pattern.fullmatch(path.name)))


def remove_saved(part: Part, folder: Path, first: int = 0) -> None:
    for path in (path for number, path in _saved(part, folder) if number >= first):
        if path.is_symlink() or {entry.name for entry in path.glob("*")} != _PACKAGE_ENTRIES:
            raise InputError(f"{path} is out of date, but is not a plain package.\nMove it away.")
        shutil.rmtree(path)
