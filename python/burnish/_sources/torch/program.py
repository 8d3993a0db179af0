"""torch.export, and the decisions that the module's code makes from symbolic sizes meanwhile."""

import contextlib
import functools
import math
import sys
import threading
from collections.abc import Callable, Iterator
from typing import Any
from unittest import mock

import sympy  # type: ignore[import-untyped]
import torch
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.fx.experimental.symbolic_shapes import ShapeEnv
from torch.utils._sympy.functions import FloorDiv
from torch.utils._sympy.printers import PythonPrinter

from burnish._inspection.decisions import (
    MOST_CHECKED_SIZE,
    Decision,
    Findings,
    Sizes,
    findings_of,
    place_of,
)
from burnish._samples.axes import affordable, resized
from burnish._sources.torch.subject import Subject

_CONVERSIONS = {
    torch.SymBool: ("__bool__", "__int__"),
    torch.SymInt: ("__bool__", "__index__", "__int__"),
    torch.SymFloat: ("__bool__", "__float__", "__int__"),
}
_RELATIONS = {"eq": sympy.Eq, "ne": sympy.Ne, "gt": sympy.Gt, "le": sympy.Le}
_RELATIONS |= {"ge": sympy.Ge, "lt": sympy.Lt}
_NEEDS_VALUES = ("DataDependent", "DynamicOutput", "Fake", "Unsupported", "tensor subclass")


def _formula(value: Any) -> Any:
    return value.node.expr if hasattr(value, "node") else sympy.sympify(value)


@contextlib.contextmanager
def _listening(places: dict[Any, str]) -> Iterator[None]:
    """Collects each formula that code outside PyTorch turns into a plain value.

    The program's guards would not do. They mix these with what operators ask for their own ends,
    and lack what follows from the assumption that no size is 0 or 1.
    """
    thread = threading.get_ident()

    def listener(kind: type, name: str, heard: Callable[..., Any]) -> Any:
        original = getattr(kind, name)

        def method(*operands: Any) -> Any:
            caller = sys._getframe(1)
            is_own = str(caller.f_globals.get("__name__")).partition(".")[0] == "torch"
            if not is_own and threading.get_ident() == thread:
                places.setdefault(heard(*operands), place_of(caller))
            return original(*operands)

        return mock.patch.object(kind, name, method)

    def truth(value: Any) -> Any:
        is_number = not isinstance(value, torch.SymBool)
        return sympy.Ne(_formula(value), 0, evaluate=False) if is_number else _formula(value)

    def settled(relation: Any, left: Any, right: Any) -> Any:
        """SymPy answers some comparisons at once, since it takes sizes to be positive."""
        if not isinstance(right, int | torch.SymInt) or isinstance(right, bool):
            return sympy.true
        sides = _formula(left), _formula(right)
        return sympy.true if relation(*sides).free_symbols else relation(*sides, evaluate=False)

    with contextlib.ExitStack() as stack:
        for kind, names in _CONVERSIONS.items():
            for name in (name for name in names if hasattr(kind, name)):
                stack.enter_context(listener(kind, name, truth if name == "__bool__" else _formula))
        for name, relation in _RELATIONS.items():
            heard = functools.partial(settled, relation)
            stack.enter_context(listener(torch.SymInt, f"__{name}__", heard))
        yield


def _piece_counts(program: torch.export.ExportedProgram) -> Iterator[Any]:
    """The length of the list that `split` gives is a plain number too."""
    for node in program.graph.find_nodes(op="call_function", target=torch.ops.aten.split.Tensor):
        operands: list[Any] = [getattr(each, "meta", {"val": each})["val"] for each in node.args]
        whole, piece, axis = operands[0], operands[1], next(iter(operands[2:]), 0)
        yield FloorDiv(_formula(whole.shape[axis]) + _formula(piece) - 1, _formula(piece))


def _fails(subject: Subject, sizes: Sizes) -> bool:
    shapes = subject.shapes(sizes)
    if affordable([shapes]) and all(
        size <= MOST_CHECKED_SIZE or size == subject.sizes[axis] for axis, size in sizes.items()
    ):
        return subject.flat.attempt(resized(subject.example, shapes)) is None
    # These tensors get no memory, and so no values.
    fake = FakeTensorMode(allow_non_fake_inputs=True, shape_env=ShapeEnv())
    pairs = list(zip(shapes.values(), subject.tensors(), strict=True))
    try:
        with subject.tracing(), fake:
            subject.flat(*(torch.empty(shape, dtype=like.dtype) for shape, like in pairs))
    except Exception as error:  # A module's own code may raise anything.
        return not any(word in repr(error) for word in _NEEDS_VALUES)
    return False


def _decision(
    subject: Subject, formula: Any, place: str, axes: dict[Any, str], ties: dict[str, object]
) -> Decision:
    symbols = sorted(formula.free_symbols, key=str)
    code = compile(PythonPrinter().doprint(formula), place, "eval")
    scope = {"math": math, "torch": torch}
    groups: dict[object, list[str]] = {}
    # Axes may have been tied by this very comparison.
    unties = isinstance(formula, sympy.Eq | sympy.Ne)
    for axis in subject.sizes:
        groups.setdefault(axis if unties else ties[axis], []).append(axis)
    used = {axes[symbol] for symbol in symbols}
    return Decision(
        place,
        [group for group in groups.values() if used.intersection(group)],
        lambda sizes: eval(code, scope, {str(s): sizes[axes[s]] for s in symbols}),
        [int(number) for number in formula.atoms(sympy.Number) if number.is_finite],
        lambda trials: all(_fails(subject, sizes) for sizes in trials),
    )


def _unguarded(program: torch.export.ExportedProgram) -> Any:
    """As its ONNX form runs: at any size."""
    module: Any = program.module(check_guards=False)
    module.validate_inputs = False
    return module


def export(subject: Subject) -> tuple[torch.export.ExportedProgram, Findings]:
    """Raises whatever torch.export does."""
    dynamic = subject.dynamic_axes().values()
    symbolic: list[tuple[str, Any, Any]] = []

    def note_symbols(_: object, tensors: tuple[torch.Tensor, ...]) -> None:
        for tensor, own in zip(tensors, dynamic, strict=True):
            sizes = {dim: tensor.shape[axis] for axis, dim in own.items()}
            symbolic.extend((dim, _formula(size), size) for dim, size in sizes.items())

    places: dict[Any, str] = {}
    marks = tuple(dict.fromkeys(own, torch.export.Dim.DYNAMIC) for own in dynamic)
    with (
        subject.tracing(),
        _listening(places),
        subject.flat.register_forward_pre_hook(note_symbols),
    ):
        program = torch.export.export(subject.flat, subject.tensors(), dynamic_shapes=(marks,))
    places |= dict.fromkeys(_piece_counts(program), "a split")

    axes = {symbol: dim for dim, symbol, _ in symbolic}
    # An operator may need two axes to be equally long, as those of tokens and of their mask.
    ties = {dim: _formula(size) for dim, _, size in symbolic}
    decisions = [
        _decision(subject, formula, place, axes, ties)
        for formula, place in places.items()
        if formula.free_symbols and all(map(axes.__contains__, formula.free_symbols))
    ]
    found = findings_of(decisions, subject.sizes)
    graph = functools.cache(lambda: _unguarded(program))
    found.frozen = found.frozen or subject.mismatch(lambda *x: graph()(*x), found.checks)
    for symbol, limits in program.range_constraints.items():
        beyond = [int(limits.lower) - 1] if limits.lower > 2 else []
        beyond += [int(limits.upper) + 1] if limits.upper < MOST_CHECKED_SIZE else []
        tied = [dim for dim, own in ties.items() if own == symbol]
        if tied and found.limits.keys().isdisjoint(tied):
            found.beyond += [subject.sizes | dict.fromkeys(tied, size) for size in beyond]
    return program, found
