"""Nested arguments and results: their structure, apart from their tensors."""

from __future__ import annotations

import collections
import dataclasses
import enum
import functools
import importlib
import math
import sys
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np

from burnish._errors import Unsupported

Key: TypeAlias = str | int
Path: TypeAlias = tuple[Key, ...]

_PLAIN = (type(None), bool, int, float, str)
# Objects that their repr identifies.
_NAMED = ("torch.dtype", "torch.device", "torch.memory_format", "builtins.slice")


class Mismatch(Exception):
    """A value does not have a tree's structure. The path is relative to that tree."""

    def __init__(self, found: str, wanted: str, path: Path = ()) -> None:
        super().__init__(found, wanted)
        self.found, self.wanted, self.path = found, wanted, path

    def under(self, key: Key) -> Mismatch:
        return Mismatch(self.found, self.wanted, (key, *self.path))

    def sentence(self, root: str) -> str:
        return f"'{dotted(self.path) or root}' is {self.found}, not {self.wanted}"


def dotted(path: Path) -> str:
    return ".".join(map(str, path))


def is_tensor(value: object) -> bool:
    return hasattr(value, "__dlpack__")


def _class_name(cls: type) -> str:
    return f"{cls.__module__}.{cls.__qualname__}"


def _summary(value: object) -> str:
    if is_tensor(value):
        return "a tensor"
    if isinstance(value, Mapping):
        return f"a dict of {sorted(map(str, value))}"
    if isinstance(value, tuple | list):
        return f"a sequence of {len(value)}"
    return repr(value) if isinstance(value, _PLAIN) else f"a {type(value).__name__}"


@dataclass(frozen=True)
class Leaf:
    name: str
    dtype: str = ""
    """The source's type for a result that the package computes in another."""

    def extract(self, value: Any, tensors: dict[str, Any]) -> None:
        if not hasattr(value, "__dlpack__"):
            raise Mismatch(_summary(value), "a tensor")
        tensors[self.name] = value

    def build(self, tensors: Mapping[str, Any]) -> Any:
        return tensors[self.name]


@dataclass(frozen=True)
class Constant:
    text: str
    value: Any = field(compare=False)

    @staticmethod
    def of(value: Any) -> Constant | None:
        if isinstance(value, np.generic):
            value = value.item()
        if isinstance(value, (*_PLAIN, enum.Enum)) or _class_name(type(value)) in _NAMED:
            return Constant(repr(value), value)
        return None

    def is_plain(self) -> bool:
        finite = not isinstance(self.value, float) or math.isfinite(self.value)
        return type(self.value) in _PLAIN and finite

    def extract(self, value: Any, tensors: dict[str, Any]) -> None:
        if value is not self.value and Constant.of(value) != self:
            raise Mismatch(_summary(value), self.text)

    def build(self, tensors: Mapping[str, Any]) -> Any:
        return self.value


@dataclass(frozen=True)
class Branch:
    kind: str
    """"tuple", "list", "dict", "namedtuple" or "dataclass"."""
    children: tuple[tuple[Key, Tree], ...]
    class_name: str = ""
    make: Callable[..., Any] | None = field(default=None, compare=False)

    def extract(self, value: Any, tensors: dict[str, Any]) -> None:
        items: Any = value
        if self.kind == "dataclass":
            items = _fields(value) if dataclasses.is_dataclass(value) else None
        by_key = self.kind in ("dict", "dataclass")
        if by_key:
            fits = isinstance(items, Mapping) and all(key in items for key, _ in self.children)
        else:
            fits = isinstance(items, tuple | list)
        if not fits or len(items) != len(self.children):
            keys = [key for key, _ in self.children]
            raise Mismatch(_summary(value), _summary(dict.fromkeys(keys) if by_key else keys))
        for place, (key, child) in enumerate(self.children):
            try:
                child.extract(items[key if by_key else place], tensors)
            except Mismatch as mismatch:
                raise mismatch.under(key) from None

    def build(self, tensors: Mapping[str, Any]) -> Any:
        if self.kind == "tuple":
            return tuple([child.build(tensors) for _, child in self.children])
        if self.kind == "list":
            return [child.build(tensors) for _, child in self.children]
        items = {key: child.build(tensors) for key, child in self.children}
        return self.make(items) if self.make else items


Tree: TypeAlias = Leaf | Constant | Branch


class Outputs(dict[Any, Any]):
    """Stands in for a class of results that is not installed: by key, attribute or position."""

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(name)
        return self[name]

    def __missing__(self, key: Any) -> Any:
        if not isinstance(key, int | slice):
            raise KeyError(key)
        return tuple(self.values())[key]


def _fields(value: Any) -> dict[str, Any]:
    declared = {f.name: getattr(value, f.name) for f in dataclasses.fields(value)}
    return declared | getattr(value, "__dict__", {})


def _tuple_fields(cls: type) -> tuple[str, ...]:
    """Of a named tuple, or of a result such as torch.topk's."""
    return getattr(cls, "__match_args__", ()) if issubclass(cls, tuple) else ()


def _with_attributes(cls: type, items: dict[str, Any]) -> Any:
    made: Any = object.__new__(cls)
    for name, value in items.items():
        object.__setattr__(made, name, value)
    return made


def _with_items(cls: Any, items: dict[Key, Any]) -> Any:
    made = cls.__new__(cls)
    made.update(items)
    return made


def _maker(cls: Any) -> Callable[..., Any] | None:
    """Avoids constructors, which may change the values a second time."""
    if _tuple_fields(cls):
        make = getattr(cls, "_make", cls)
        return lambda items: make(list(items.values()))
    if issubclass(cls, collections.UserDict):
        return lambda items: cls(items)
    if "__dataclass_fields__" in dir(cls):
        if issubclass(cls, Mapping):  # The results of transformers set their keys themselves.
            return lambda items: cls(**items)
        return functools.partial(_with_attributes, cls)
    if issubclass(cls, dict) and cls is not dict:
        return functools.partial(_with_items, cls)
    return None


def tree_of(value: Any, leaf: Callable[[Path, Any], Leaf], path: Path = ()) -> Tree:
    """`leaf` sees the tensors depth first, with a dict's keys sorted."""
    if is_tensor(value):
        return leaf(path, value)
    if constant := Constant.of(value):
        return constant
    items: dict[Any, Any]
    if isinstance(value, Mapping) and all(isinstance(key, str | int) for key in value):
        kind, items = "dict", dict(value)
    elif names := _tuple_fields(type(value)):
        kind, items = "namedtuple", dict(zip(names, value, strict=True))
    elif isinstance(value, tuple | list):
        kind, items = "tuple" if isinstance(value, tuple) else "list", dict(enumerate(value))
    elif dataclasses.is_dataclass(value) and not isinstance(value, type):
        kind, items = "dataclass", _fields(value)
    else:
        advice = "use_cache=False" if "Cache" in type(value).__name__ else "tensors in its place"
        raise Unsupported(
            f"'{dotted(path) or 'the result'}' is a {type(value).__name__}, which is not a tensor, "
            "a constant, or a tuple, list, dict or dataclass of them.\n"
            f"Call the model with {advice}, or wrap it in a module that does without."
        )
    order = sorted(items, key=lambda key: (isinstance(key, str), key)) if kind == "dict" else items
    children = {key: tree_of(items[key], leaf, (*path, key)) for key in order}
    make = _maker(type(value))
    name = _class_name(type(value)) if make else ""
    return Branch(kind, tuple((key, children[key]) for key in items), name, make)


def walk(tree: Tree) -> Iterator[Leaf | Constant]:
    if isinstance(tree, Branch):
        for _, child in tree.children:
            yield from walk(child)
    else:
        yield tree


def leaves(tree: Tree) -> list[Leaf]:
    return [node for node in walk(tree) if isinstance(node, Leaf)]


def to_json(tree: Tree) -> dict[str, Any]:
    if isinstance(tree, Leaf):
        return {"tensor": tree.name} | ({"dtype": tree.dtype} if tree.dtype else {})
    if isinstance(tree, Constant):
        return {"constant": tree.value} if tree.is_plain() else {"repr": tree.text}
    items = [[key, to_json(child)] for key, child in tree.children]
    return {"kind": tree.kind, "items": items} | (
        {"class": tree.class_name} if tree.class_name else {}
    )


def _find_class(name: str) -> type | None:
    """A package runs no code: it imports nothing but transformers, whose results have classes."""
    module_name, _, class_name = name.rpartition(".")
    module = sys.modules.get(module_name)
    if module is None and module_name.startswith("transformers.") and "transformers" in sys.modules:
        try:
            module = importlib.import_module(module_name)
        except ImportError:
            return None
    cls = getattr(module, class_name, None)
    return cls if isinstance(cls, type) else None


def _stored_maker(kind: str, name: str, keys: list[Any]) -> Callable[..., Any] | None:
    if not name:
        return None
    if (cls := _find_class(name)) and (make := _maker(cls)):
        return make
    if kind == "namedtuple":
        return _maker(collections.namedtuple("Outputs", keys))
    return Outputs


def from_json(json: Mapping[str, Any]) -> Tree:
    if "tensor" in json:
        return Leaf(json["tensor"], json.get("dtype", ""))
    if "constant" in json:
        return Constant(repr(json["constant"]), json["constant"])
    if "repr" in json:
        return Constant(json["repr"], NotImplemented)
    children = tuple((key, from_json(child)) for key, child in json["items"])
    name = json.get("class", "")
    make = _stored_maker(json["kind"], name, [key for key, _ in children])
    return Branch(json["kind"], children, name, make)
