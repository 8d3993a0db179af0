"""Optimize the modules in a pipeline, and leave the code between them as it is."""

from __future__ import annotations

import html
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from burnish._commands.optimize import optimize, share_of
from burnish._errors import Error, InputError, Unsupported, warn
from burnish._package.package import Package
from burnish._pipeline.requests import Requests
from burnish._pipeline.results import Whole
from burnish._pipeline.saved import load_parts, save_parts
from burnish._samples.data import StrPath
from burnish._samples.kind import Kind
from burnish._sources.adapter import Options

if TYPE_CHECKING:
    from burnish._pipeline.part import Part


# Its flag says whether the budget may be spent.
Optimizer: TypeAlias = Callable[["Part", Kind, bool], Package]

# A constant that varies, such as a step number, makes a kind of every call.
MAX_KINDS = 8
LOSSLESS: dict[str, Any] = {"max_drop": None}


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
    from burnish._pipeline.part import Part

    parts: list[Part] = []
    try:
        parts.extend(Part(name, module) for name, module in modules)
    except Error:
        Parts(parts).unwrap()
        raise
    return Parts(parts, pipeline)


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

    def __init__(self, parts: Iterable[Part], pipeline: object = None) -> None:
        self._parts = {part.name: part for part in parts}
        self._requests = Requests(pipeline, partial(_recorded_calls, list(self._parts.values())))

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
            with self._requests.recording():
                yield
        finally:
            for part, was in before:
                part.recording = was

    def optimize(
        self, *names: str, run: Callable[[], Iterable[Any]] | None = None, **options: Any
    ) -> None:
        """Optimize the named parts, or all, on their recorded calls, and put the results in place.

        `options` are those of `burnish.optimize`, and apply to each part and kind of call alone.
        What cannot be optimized stays as it is, with a warning; if nothing can, that is an error.

        `max_drop` also holds for the pipeline's results, which come from calling it again as it
        was called while recording. For a pipeline that is loose code, `run()` gives them, one for
        each request.
        """
        if unknown := [name for name in names if name not in self._parts]:
            raise InputError(
                f"there is no part '{unknown[0]}'.\nChoose from {', '.join(self._parts)}."
            )

        from burnish._sources.torch.adapter import open_module

        export = Options(dynamic_axes=options.pop("dynamic_axes", None), is_part=True)

        def optimizer(part: Part, kind: Kind, lossy: bool) -> Package:
            model = open_module(part.source(), export, name=part.name)
            usual: dict[str, Any] = {"batch": kind.usual_batch(model)}
            return optimize(model, kind.calls, **usual | options | ({} if lossy else LOSSLESS))

        whole = None
        if budget := share_of("max_drop", options.get("max_drop")):
            requests, parts = self._requests, list(self._parts.values())
            reached, results = (self._parts, run) if run else (requests.reached, requests.results)
            holder = requests.pipeline, run
            whole = Whole(budget, options.get("metric"), parts, reached, results, holder)
        optimize_parts([self._parts[name] for name in names or self._parts], optimizer, whole)

    def save(self, folder: StrPath, *, replace: bool = False) -> None:
        """Write each package as `NAME.N.burnish`, in place of earlier ones of the same module.

        With `replace`, those of another module with that name go too.
        """
        save_parts(dict.fromkeys(self._parts.values(), Path(folder)), replace)

    def load(self, folder: StrPath, *, threads: int | None = None) -> None:
        """Put saved packages in place. If one was made from another module, none is."""
        load_parts(dict.fromkeys(self._parts.values(), Path(folder)), threads, required=True)

    def unwrap(self) -> None:
        """Leave the modules as they were, and forget the recorded calls."""
        for part in self._parts.values():
            part.unwrap()
            part.forget()
        self._requests.forget()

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


def _recorded_calls(parts: list[Part]) -> dict[str, int]:
    return {part.name: sum(len(kind.calls) for kind in [*part.kinds.values()]) for part in parts}


def optimize_parts(parts: list[Part], optimizer: Optimizer, whole: Whole | None) -> None:
    """`whole` comes with a budget.

    Warnings wait for the end, so that a filter that raises them loses no work.
    """
    failures: list[tuple[str, Error]] = []
    remarks = []
    made: list[Part] = []
    try:
        for part in parts:
            lossy = whole is not None and part.name in whole.reached
            if packages := _optimize_part(part, optimizer, lossy, failures):
                part.install(packages)
                made.append(part)
                if whole and not lossy:
                    remarks.append(
                        f"the part '{part.name}' stays lossless: no recorded call of the "
                        "pipeline shows what a loss does to its results. Give optimize `run`."
                    )
            if any(map(_was_interrupted, packages)):
                break
        if whole:
            remarks += _hold_to_budget(made, optimizer, whole)
    except BaseException:
        for part in filter(_is_lossy, made):
            part.install(())
        raise
    if failures and not made:
        subject, error = failures[0]
        raise type(error)(f"{subject} cannot be optimized: {error}") from error
    for subject, error in failures:
        warn(f"{subject} is not optimized: {' '.join(str(error).splitlines())}")
    for remark in remarks:
        warn(remark)


def _hold_to_budget(made: list[Part], optimizer: Optimizer, whole: Whole) -> list[str]:
    """Makes one part after another lossless, until the pipeline's results are within the budget."""
    is_stopped = any(_was_interrupted(package) for part in made for package in part.packages)
    remarks = []
    for part in filter(_is_lossy, made):
        if not (fault := whole.fault()):
            break
        part.install(())
        if not is_stopped:
            part.install(_optimize_part(part, optimizer, False, []))
        remarks.append(f"the part '{part.name}' stays lossless: {fault}.")
    return remarks


def _is_lossy(part: Part) -> bool:
    reports = (package.report for package in part.packages)
    return not all(report["candidates"][report["winner"]]["lossless"] for report in reports)


def _optimize_part(
    part: Part, optimizer: Optimizer, lossy: bool, failures: list[tuple[str, Error]]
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
            part.check_hooks()
            kind.check_pure()
            packages.append(optimizer(part, kind, lossy))
        except Error as error:
            failures.append((some if len(kinds) > 1 else subject, error))
        if packages and _was_interrupted(packages[-1]):
            break
    return tuple(packages)


def _was_interrupted(package: Package) -> bool:
    return bool(package.report["ended_early"] == "interrupted")
