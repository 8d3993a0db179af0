"""What a model holds between calls: its attributes, and the variables that its code can write."""

import functools
import inspect
import operator
import re
import sys
import zlib
from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from types import CellType, FunctionType, MethodType, SimpleNamespace
from typing import Any

import numpy as np

from burnish._base.imports import is_a
from burnish._inspection.user_code import function_in, is_users, names_in, package_of

_PLAIN = (type(None), bool, int, float, complex, str, bytes, np.generic)
_FRAMEWORKS = {"burnish", "jax", "jaxlib", "keras", "numpy", "tensorflow", "torch"}
_LAYERS = ("keras.src.layers", "keras.src.models", "tensorflow.python.module")
_TABLES = re.compile(r"\._(buffers|modules|parameters)(?=\.)|\.<\w*>")
_MOST_COPIED_ELEMENTS = 2**24
# A longer one is a vocabulary or a data set, of which only the length is watched.
_MOST_ITEMS = 4096

Undo = Callable[[], object]


@dataclass(frozen=True)
class _Holder:
    """Something with values in it. `put` replaces one, and `undo` brings all back."""

    values: Mapping[Any, Any]
    put: Callable[[Any, Any], object] | None = None
    undo: Undo | None = None


def _are_identical(now: Any, then: Any) -> bool:
    return len(now) == len(then) and all(map(operator.is_, now, then))


def _table(table: dict[Any, Any]) -> _Holder:
    then = dict(table)

    def undo() -> None:
        if list(table) != list(then) or not _are_identical(table.values(), then.values()):
            table.clear()
            table.update(then)

    return _Holder(then, table.__setitem__, undo)


def _collection(items: Any) -> _Holder:
    then = list(items)

    def undo() -> None:
        if not _are_identical(items, then):
            items.clear()
            (items.update if isinstance(items, set) else items.extend)(then)

    return _Holder(dict(enumerate(then)), getattr(items, "__setitem__", None), undo)


def _named(read: Callable[[], dict[str, Any]], put: Callable[[str, Any], object]) -> _Holder:
    then = read()

    def undo() -> None:
        for name, value in read().items():
            if then.get(name, value) is not value:
                put(name, then[name])

    return _Holder(then, put, undo)


def _is_filled(cell: CellType) -> bool:
    return cell != CellType()  # An empty cell is compared without a look into the other.


def _variables(function: FunctionType) -> _Holder:
    cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
    names, scope = names_in(function), function.__globals__

    def read() -> dict[str, Any]:
        own = {"<defaults>": function.__defaults__, "<attributes>": vars(function)}
        held = {name: cell.cell_contents for name, cell in cells.items() if _is_filled(cell)}
        return {name: scope[name] for name in names if name in scope} | held | own

    def put(name: str, value: Any) -> None:
        if name in cells:
            cells[name].cell_contents = value
        else:
            scope[name] = value

    return _named(read, put)


def _class(kind: type) -> _Holder | None:
    if not any(is_users(function_in(value)) for value in vars(kind).values()):
        return None

    def read() -> dict[str, Any]:
        own = {name: value for name, value in vars(kind).items() if not name.startswith("__")}
        return own | {"<call>": vars(kind).get("__call__"), "<bases>": kind.__bases__}

    return _named(read, functools.partial(setattr, kind))


def _script(module: Any) -> _Holder:
    """TorchScript keeps attributes in C++."""

    def read() -> dict[str, Any]:
        found = sys.modules["torch"]._C._jit_debug_module_iterators(module._c)
        held = (*_PLAIN, list, dict, tuple, sys.modules["torch"].Tensor)
        return {n: value for n, value in found["named_attributes_r"] if isinstance(value, held)}

    def put(name: str, value: Any) -> None:
        *path, last = name.split(".")
        functools.reduce(lambda at, step: at.getattr(step), path, module._c).setattr(last, value)

    return _named(read, put)


def _holder(value: Any) -> _Holder | None:
    if isinstance(value, type):
        return _class(value)
    if isinstance(value, dict):
        return _table(value)
    if isinstance(value, list | deque | set):
        return _collection(value)
    if isinstance(value, tuple):
        return _Holder(dict(enumerate(value)))
    if isinstance(value, MethodType):
        return _Holder({"<self>": value.__self__, "<function>": value.__func__})
    if isinstance(value, functools.partial):
        return _Holder({"<function>": value.func, "<args>": value.args, **value.keywords})
    if is_users(function := function_in(value)):
        assert function is not None
        return _variables(function)
    if is_a(value, "torch", "jit", "ScriptModule"):
        return _script(value)
    kind = type(value)
    is_foreign = package_of(kind) in _FRAMEWORKS or package_of(kind) in sys.stdlib_module_names
    is_layer = kind.__module__.startswith(_LAYERS) or is_a(value, "torch", "nn", "Module")
    if (is_layer or not is_foreign or kind is SimpleNamespace) and hasattr(value, "__dict__"):
        return _Holder({"<attributes>": vars(value), "<class>": kind})
    inner = inspect.getattr_static(value, "__wrapped__", None)
    return _Holder({"<function>": inner}) if is_users(inner) else None


def _checksum(array: Any) -> object:
    return array.shape, str(array.dtype), zlib.crc32(np.asarray(array).tobytes())


def _tensor(tensor: Any, keep: bool) -> tuple[object, Undo | None]:
    torch = sys.modules["torch"]
    is_plain = type(tensor) in (torch.Tensor, torch.nn.Parameter) and tensor.layout is torch.strided
    if not is_plain or tensor.is_quantized or tensor.is_meta or tensor.is_nested:
        return type(tensor), None
    data = tensor.detach()
    if isinstance(tensor, torch.nn.Parameter) or data.numel() > _MOST_COPIED_ELEMENTS:
        return (data.shape, repr(data.sum().item()) if data.element_size() > 1 else ""), None

    def mark() -> object:
        flat = tensor.detach().cpu().clone(memory_format=torch.contiguous_format).view(-1)
        return tensor.shape, _checksum(flat.view(torch.uint8).numpy())

    def undo() -> None:
        if mark() != then:
            tensor.data = copy.clone()

    then, copy = mark(), data.clone() if keep else data
    return then, undo


def _contents(value: Any, keep: bool) -> tuple[object, Undo | None] | None:
    """For an array, what tells it from others, and a way to bring its values back."""
    if is_a(value, "torch", "Tensor"):
        return _tensor(value, keep)
    if isinstance(value, np.ndarray):
        if not value.flags.writeable or value.size > _MOST_COPIED_ELEMENTS:
            return value.shape, None
        return _checksum(value), functools.partial(
            np.copyto, value, value.copy() if keep else value
        )
    if is_a(value, "jax", "core", "Tracer") or is_a(value, "tensorflow", "Tensor"):
        return (_checksum(value) if hasattr(value, "_numpy") else type(value)), None
    if is_a(value, "jax", "Ref"):
        return _checksum(value[...]), functools.partial(value.__setitem__, ..., value[...])
    if is_a(value, "jax", "Array"):
        is_small = value.size < _MOST_COPIED_ELEMENTS and isinstance(value.dtype, np.dtype)
        return (_checksum(value) if is_small else id(value)), None
    return None


class State:
    """A picture of all that `root` reaches. Without `keep` it can be compared, but not restored."""

    def __init__(self, root: object, keep: bool = True) -> None:
        self._root = root
        self._marks: dict[str, object] = {}
        self._puts: dict[str, Callable[[Any], object]] = {}
        self._undos: list[Undo] = []
        # Holding each value keeps its id from being used again.
        seen: dict[int, object] = {}
        pending = deque([("", root)])
        while pending:
            path, value = pending.popleft()
            if isinstance(value, _PLAIN):
                self._marks[path] = repr(value)
            elif id(value) in seen:
                self._marks[path] = type(value)
            elif contents := _contents(seen.setdefault(id(value), value), keep):
                self._marks[path], undo = contents
                self._undos += filter(None, [undo])
            elif holder := _holder(value):
                is_table = path.endswith((">", "._buffers", "._modules", "._parameters"))
                self._marks[path] = None if is_table else len(holder.values)
                self._undos += filter(None, [holder.undo])
                followed = holder.values if len(holder.values) <= _MOST_ITEMS else {}
                for key, held in followed.items():
                    pending.append((f"{path}.{key}", held))
                    if holder.put:
                        self._puts[f"{path}.{key}"] = functools.partial(holder.put, key)
            else:
                self._marks[path] = type(value)

    def now(self, keep: bool = False) -> "State":
        return State(self._root, keep)

    def differences(self, other: "State") -> list[str]:
        """The places that differ, less those inside another such."""
        places = self._marks.keys() | other._marks.keys()
        differing = {p for p in places if self._marks.get(p, ...) != other._marks.get(p, ...)}
        return sorted(p for p in differing if p.rpartition(".")[0] not in differing or not p)

    def put(self, place: str, value: object) -> None:
        """Raises KeyError if nothing can be put there."""
        self._puts[place](value)

    def restore(self) -> None:
        for undo in self._undos:
            undo()


def name_of(place: str) -> str:
    """As the model's code would write it."""
    return _TABLES.sub("", place).lstrip(".")
