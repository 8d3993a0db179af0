"""Whether a TorchScript trace of a module would hold for other inputs than its example."""

import dis
import functools
import itertools
from collections.abc import Callable, Iterator
from typing import Any

import torch

from burnish._inspection.decisions import Decision, Findings, Sizes, findings_of
from burnish._samples.axes import BATCH, affordable
from burnish._sources.torch.jit import jit
from burnish._sources.torch.subject import Subject
from burnish._sources.torch.watch import Size, Step, Watch, WentOn


class _Watched(torch.nn.Module):
    """Keeps the tracer's own work from the watch."""

    def __init__(self, subject: Subject, turned: int | None) -> None:
        super().__init__()
        self.flat = subject.flat
        self.watch = Watch(subject.flat, turned)

    def forward(self, *tensors: torch.Tensor) -> Any:
        self.watch.take_inputs(tensors)
        with self.watch:
            return self.flat(*tensors)


def _watched(subject: Subject, sizes: Sizes, turned: int | None = None) -> Watch:
    with subject.tracing():
        watched = _Watched(subject, turned)
        jit("trace")(watched, subject.tensors(sizes), check_trace=False)
    return watched.watch


def _raises_otherwise(subject: Subject, number: int) -> bool:
    """Whether that read is only the test of an assertion."""
    try:
        _watched(subject, subject.sizes, number)
    except WentOn:
        return False
    except Exception as error:  # A module's own code may raise anything.
        last: Any = error.__traceback__
        while last.tb_next:
            last = last.tb_next
        return bool(last.tb_frame.f_code.co_code[last.tb_lasti] == dis.opmap["RAISE_VARARGS"])
    return False


def _second_watch(subject: Subject) -> tuple[Sizes, Watch] | None:
    """At sizes that tell the axes apart, as far as the module allows."""
    changes: tuple[Callable[[int, int], int], ...] = (
        lambda size, turn: size * (2 + turn),
        lambda size, turn: size * 2,
        lambda size, turn: max(2, size - 1 - turn),
        lambda size, turn: max(2, size // 2),
        lambda size, turn: size,
    )
    for change in changes:
        turns = itertools.count()
        sizes = {
            axis: size + 1 if axis == BATCH else change(size, next(turns))
            for axis, size in subject.sizes.items()
        }
        if affordable([subject.shapes(sizes)]):
            try:
                return sizes, _watched(subject, sizes)
            except Exception:  # It does not take these.
                continue
    return None


def _named(formula: Any, meanings: list[str | int]) -> Any:
    """With an axis, or a number, for each size."""
    if isinstance(formula, Size):
        return (meanings[formula.turn],)
    if not isinstance(formula, Step):
        return formula
    operands = tuple(_named(each, meanings) for each in formula.operands)
    options = tuple((name, _named(each, meanings)) for name, each in formula.options)
    return Step(formula.function, operands, options)


def _parts(formula: Any) -> Iterator[Any]:
    if isinstance(formula, Step):
        for each in (*formula.operands, *dict(formula.options).values()):
            yield from _parts(each)
    else:
        yield formula


def _value(formula: Any, sizes: Sizes) -> Any:
    if isinstance(formula, tuple):
        return torch.tensor(sizes.get(formula[0], formula[0]))
    if not isinstance(formula, Step):
        return formula
    options = {name: _value(each, sizes) for name, each in formula.options}
    return formula.function(*(_value(each, sizes) for each in formula.operands), **options)


def _halvings(example: Sizes) -> list[Sizes]:
    """At some of these, an inner size comes down to 1."""
    turns = range(1, max(example.values()).bit_length())
    return [{axis: max(size >> turn, 1) for axis, size in example.items()} for turn in turns]


def findings(subject: Subject) -> Findings:
    """Raises whatever the tracer does."""
    example = subject.sizes
    watch = _watched(subject, example)
    checks: dict[str, bool] = {}

    def is_check(number: int, _: object = None) -> bool:
        read = watch.reads[number]
        if read.is_truth and read.place not in checks:
            checks[read.place] = _raises_otherwise(subject, number)
        return read.is_truth and checks[read.place]

    for number, read in enumerate(watch.reads):
        if read.formula is None and not is_check(number):
            return Findings(f"the module's Python code depends on a tensor's values ({read.place})")
    if not example or not any(read.formula for read in watch.reads):
        return Findings()

    sizes, second = _second_watch(subject) or (example, watch)
    paths = [([read.place for read in each.reads], len(each.sizes)) for each in (watch, second)]
    if paths[0] != paths[1]:
        return Findings("the module's Python code takes another path at other sizes")
    axes = {(size, sizes[axis]): axis for axis, size in example.items()}
    pairs = list(zip(watch.sizes, second.sizes, strict=True))
    # A size that varies and is no input's, such as the width after a stride.
    inner = {f"{a}, {b}": a for a, b in pairs if a != b and (a, b) not in axes}
    meanings = [axes.get((a, b), a if a == b else f"{a}, {b}") for a, b in pairs]

    decisions: dict[Step, Decision] = {}
    shrinks = False
    for number, read in enumerate(watch.reads):
        formula = _named(read.formula, meanings)
        leaves = [part[0] if isinstance(part, tuple) else part for part in _parts(formula)]
        named = {each for each in leaves if isinstance(each, str)}
        used = [axis for axis in example | inner if axis in named]
        decision = Decision(
            read.place,
            [[axis] for axis in used],
            functools.partial(_value, formula),
            [int(each) for each in leaves if isinstance(each, int | float) and abs(each) < 2**40],
            functools.partial(is_check, number),
        )
        if inner.keys().isdisjoint(used):
            decisions.setdefault(formula, decision)
        elif not is_check(number):
            alone = findings_of([decision], example | inner)
            others = (
                each[axis] for each in alone.checks for axis in inner if each[axis] != inner[axis]
            )
            if alone.frozen or alone.limits or max(others, default=0) > 1:
                return Findings(f"the module's Python code depends on a size ({read.place})")
            shrinks |= bool(alone.checks)
    found = findings_of(decisions.values(), example)
    if shrinks:
        found.checks += _halvings(example)
    return found
