"""Class numbers, from the names of folders or the values in a column."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path

from burnish._errors import InputError
from burnish._readers.classes import Classes
from burnish._readers.findings import Findings, is_small
from burnish._readers.names import quoted, whole_number

UNLABELLED = -1
# As --label-column.
NO_LABELS = "none"
_TRUTHS = {"false": 0, "true": 1}
_ORDER = "a line per class in the order of the model's outputs"


@dataclass(frozen=True)
class Source:
    """Where names come from, for messages."""

    path: Path
    noun: str
    """What a name is: "folder", "label" or "tag"."""
    required: bool = False
    """Whether it is an error to get no label at all."""
    classes_file: Path | None = None
    """A list of classes that the user might mean."""


def match_names(names: Collection[str], classes: Classes) -> dict[str, int]:
    """The class of each name that has exactly one."""
    found = {name: min(numbers) for name in names if len(numbers := classes.named(name)) == 1}
    if classes.count in (None, 2) and not found:
        found = {name: _TRUTHS[name.lower()] for name in names if name.lower() in _TRUTHS}
    numbers_of = {name: n for name in names if (n := whole_number(name)) is not None}
    counted = {name: n for name, n in numbers_of.items() if n >= 0}
    if counted.keys() <= found.keys():
        return found
    # Numbers are all read one way. If one is out of range, the others may be shifted too.
    found = {name: n for name, n in found.items() if name not in numbers_of}
    return found | counted if all(map(classes.has_number, counted.values())) else found


def label_samples(
    names: list[str], classes: Classes, source: Source, findings: Findings
) -> list[int] | None:
    """A class for each sample's name, or None if no sample has one. An empty name is none."""
    distinct = [name for name in dict.fromkeys(names) if name]
    found = match_names(distinct, classes)
    labels = [found.get(name, UNLABELLED) for name in names]
    unmatched = [name for name in distinct if name not in found]
    if not found and not any(map(_is_label, distinct)):
        return None

    lost = f"{labels.count(UNLABELLED)} of {len(names)} samples have no label"
    note = f"{lost}."
    if unmatched:
        cause = f"{source.path}: {_cause(unmatched, classes, source.noun)}"
        step = _next_step(unmatched, classes, source)
        if source.required and not found:
            raise InputError(f"{cause}.\n{step}")
        cause += f", so {lost if found else 'the samples have no labels'}"
        if is_small(sum(name not in found for name in names if _is_label(name)), len(names)):
            findings.note(f"{cause}.\n{step}", note)
        else:
            step += f" To do without labels, give --label-column {NO_LABELS}."
            findings.doubt(cause, step, note)
    elif UNLABELLED in labels:
        where = "are in no class's folder" if source.noun == "folder" else "leave it empty"
        findings.note(f"{source.path}: {lost}, as they {where}.", note)
    return labels if found else None


def _is_label(name: str) -> bool:
    return bool(name) and whole_number(name) != UNLABELLED


def _too_high(names: Iterable[str], classes: Classes) -> list[str]:
    return [
        name for name in names if (n := whole_number(name) or 0) > 0 and not classes.has_number(n)
    ]


def _cause(unmatched: list[str], classes: Classes, noun: str) -> str:
    if classes.count and (high := _too_high(unmatched, classes)):
        return f"the {noun} {high[0]!r} is not among the model's classes, 0 to {classes.count - 1}"
    subject = f"the {noun}{'s' if len(unmatched) > 1 else ''} {quoted(unmatched)}"
    if not classes.names:
        return f"the model has no names of classes to match with {subject}"
    if all(len(classes.named(name)) > 1 for name in unmatched):
        return f"several of the model's classes match {subject}"
    return f"no single class of the model matches {subject}"


def _next_step(unmatched: list[str], classes: Classes, source: Source) -> str:
    if source.classes_file:
        return f"If {source.classes_file} has {_ORDER}, give it as --classes."
    if classes.names and not _too_high(unmatched, classes):
        names = quoted(name for _, name in sorted(classes.names.items())[:3])
        return f"Use class numbers or names such as {names}, or give --classes FILE with {_ORDER}."
    return f"Number the classes from 0, or give --classes FILE with {_ORDER}."
