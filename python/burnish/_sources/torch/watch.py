"""Follows a TorchScript trace, in which sizes are tensors, and notes what Python reads from it."""

import math
import sys
from dataclasses import dataclass
from typing import Any

import torch
from torch.utils.weak import WeakIdKeyDictionary

from burnish._inspection.decisions import place_of
from burnish._sources.torch.flat import tensors_within

_READS = {"__bool__", "__complex__", "__float__", "__index__", "__int__", "is_nonzero", "item"}
_WHOLE_READS = {"__array__", "__contains__", "__dlpack__", "allclose", "equal", "numpy", "tolist"}
_TRUTHS = {"__bool__", "__contains__", "allclose", "equal", "is_nonzero"}
_FROM_LISTS = {"as_tensor", "asarray", "new_tensor", "tensor"}
_SIZES = {"nelement", "numel", "shape", "size"}
# The sizes of their results depend on the values in a tensor.
_SELECTIONS = {"argwhere", "bincount", "masked_select", "nonzero", "unique", "unique_consecutive"}
_SELECTIONS |= {"_pack_padded_sequence", "_pad_packed_sequence", "one_hot", "repeat_interleave"}
# A raise follows its test at once, but for the making of its message.
_STEPS_TO_RAISE = 8

CONSTANT, VALUES, SELECTED = "constant", "values", "selected"


@dataclass(frozen=True)
class Size:
    """The size that was asked for in this turn."""

    turn: int


@dataclass(frozen=True)
class Step:
    function: Any
    operands: tuple[Any, ...]
    options: tuple[tuple[str, Any], ...] = ()


@dataclass(frozen=True)
class Read:
    place: str
    formula: Size | Step | None
    """None if the value depends on the data."""
    is_truth: bool


class WentOn(BaseException):
    """The module carried on after a truth value was turned round."""


def _name(function: Any) -> str:
    name = getattr(function, "__name__", "")
    return str(function.__self__.__name__ if name == "__get__" else name)


def _place() -> str:
    frame: Any = sys._getframe(1)
    while frame.f_globals.get("__name__") in (__name__, "torch._tensor", "torch.overrides"):
        frame = frame.f_back
    return place_of(frame)


def _pieces(size: torch.Tensor, piece: int) -> int:
    return -(-int(size) // piece)


class Watch(torch.overrides.TorchFunctionMode):
    """With `turned`, the read of that number gets the opposite of its truth value."""

    def __init__(self, module: torch.nn.Module, turned: int | None = None) -> None:
        super().__init__()
        self.reads: list[Read] = []
        self.sizes: list[int] = []
        self._turned = turned
        self._steps_left = math.inf
        self._kinds: Any = WeakIdKeyDictionary()
        for part in module.modules():
            held = [*part.parameters(False), *part.buffers(False), vars(part)]
            for tensor in tensors_within(held):
                self._kinds[tensor] = CONSTANT

    def take_inputs(self, tensors: tuple[torch.Tensor, ...]) -> None:
        for tensor in tensors:
            self._kinds[tensor] = VALUES

    def _kind(self, tensor: torch.Tensor) -> Any:
        """One that was not seen being made, as by a scripted function, may be anything."""
        kind = self._kinds.get(tensor, SELECTED)
        is_view = kind == CONSTANT and tensor._base is not None
        return self._kinds.get(tensor._base, kind) if is_view else kind

    def _size(self, tensor: torch.Tensor, size: Any) -> Size | None:
        if self._kind(tensor) == SELECTED:
            return None
        self.sizes.append(int(size))
        return Size(len(self.sizes) - 1)

    def _note(self, function: Any, formula: Size | Step | None, *others: Any) -> None:
        step = formula and Step(function, (formula, *others))
        self.reads.append(Read(_place(), step, _name(function) in _TRUTHS))

    def _selects(self, function: Any, name: str, args: Any, tensors: list[Any]) -> bool:
        data = [tensor for tensor in tensors if self._kind(tensor) == VALUES]
        others = [tensor for tensor in data if not args or tensor is not args[0]]
        if name in ("repeat_interleave", "one_hot"):
            return bool(others) or len(args) == 1
        if name == "__getitem__" and any(t.dtype in (torch.bool, torch.uint8) for t in others):
            return True
        home = getattr(function, "__module__", None) or ""
        is_foreign = home.startswith("torch._ops.") and "aten" not in home
        # A single integer may be a length, as in x[:n] or arange(n).
        has_count = any(t.ndim == 0 and t.dtype in (torch.int32, torch.int64) for t in data)
        is_where = name == "where" and len(tensors) == len(args) == 1
        return bool(data) and (name in _SELECTIONS or is_foreign or has_count or is_where)

    def _follow(self, function: Any, args: Any, kwargs: dict[str, Any], result: Any) -> None:
        name, tensors = _name(function), list(tensors_within((args, kwargs)))
        kinds = [self._kind(tensor) for tensor in tensors]
        kind: Any = CONSTANT
        if name in _SIZES and tensors:
            for size in tensors_within(result):
                self._kinds[size] = self._size(tensors[0], size) or SELECTED
            return
        if SELECTED in kinds or self._selects(function, name, args, tensors):
            kind = SELECTED
        elif any(each != CONSTANT for each in kinds):
            kind = VALUES
            operands = (*args, *kwargs.values())
            is_flat = not any(isinstance(each, tuple | list | slice | dict) for each in operands)
            is_number = not isinstance(result, torch.Tensor) or result.ndim == 0
            if VALUES not in kinds and is_flat and is_number and not any(t.ndim for t in tensors):
                own = [self._operand(each) for each in operands]
                options = tuple(zip(kwargs, own[len(args) :], strict=True))
                kind = Step(function, tuple(own[: len(args)]), options)

        is_listed = name in _FROM_LISTS and any(
            next(tensors_within(each), None) is not None
            for each in args
            if isinstance(each, list | tuple)
        )
        if (name in _READS or name in _WHOLE_READS or is_listed) and kind != CONSTANT:
            self.reads.append(
                Read(_place(), None if isinstance(kind, str) else kind, name in _TRUTHS)
            )
        elif name in ("__len__", "unbind", "split") and kind != CONSTANT:
            self._count(name, args, kwargs)
        written = tensors[:1] if name == "__setitem__" else []
        for tensor in [*tensors_within(result), *written]:
            self._kinds[tensor] = kind
            is_written = bool(tensors) and tensor is tensors[0] and kind != CONSTANT
            if is_written and tensor._base is not None and self._kind(tensor._base) == CONSTANT:
                self._kinds[tensor._base] = VALUES

    def _operand(self, value: Any) -> Any:
        if not isinstance(value, torch.Tensor):
            return value
        return (
            Step(torch.tensor, (value.item(),))
            if self._kind(value) == CONSTANT
            else self._kind(value)
        )

    def _count(self, name: str, args: Any, kwargs: dict[str, Any]) -> None:
        """The length of a tensor, or of a list of its pieces."""
        whole, *rest = args
        piece = rest.pop(0) if name == "split" and rest else 1
        axis = rest[0] if rest else kwargs.get("dim", 0)
        is_selected = self._kind(whole) == SELECTED
        # What is selected is rows. A list of another length fails, and gives no wrong answer.
        if isinstance(piece, int) and not (is_selected and axis % whole.ndim):
            self._note(_pieces, self._size(whole, whole.shape[axis]), piece)

    def __torch_function__(
        self, func: Any, types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        is_turned, count = self._steps_left < math.inf, len(self.reads)
        self._steps_left -= 1
        try:
            result = func(*args, **(kwargs or {}))
        except Exception as error:
            raise (WentOn() if is_turned else error) from None
        self._follow(func, args, kwargs or {}, result)
        has_read = len(self.reads) > count
        if self._steps_left < 0 or (is_turned and has_read and self.reads[-1].is_truth):
            raise WentOn
        if has_read and count == self._turned:
            self._steps_left = _STEPS_TO_RAISE
            return not result
        return result
