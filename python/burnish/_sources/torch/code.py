"""A hash of what a module does apart from its weights: its layers, their settings, and its code.

It is the same in another file, with other comments, and whatever the module's caches hold.
"""

import ast
import dataclasses
import dis
import functools
import hashlib
import inspect
import textwrap
from collections.abc import Iterator
from types import BuiltinFunctionType, FunctionType, ModuleType, SimpleNamespace
from typing import Any

import torch

from burnish._inspection.user_code import codes_in, function_in, is_users, names_in

Setting = tuple[dict[str, Any], str]

_NO_SETTINGS = {"training", "name_or_path"}


def _is_plain(value: object) -> bool:
    if isinstance(value, tuple | list):
        return all(map(_is_plain, value))
    return isinstance(value, bool | int | float | str | None)


@functools.cache
def text_of(code: Any) -> str:
    try:
        return ast.unparse(ast.parse(textwrap.dedent(inspect.getsource(code))))
    except (OSError, SyntaxError):  # It has no file, or is part of a line.
        codes = list(codes_in(code))
        return repr([(c.co_code, c.co_names, list(filter(_is_plain, c.co_consts))) for c in codes])


def _reach(value: object, owner: type, found: dict[FunctionType, None]) -> None:
    """Adds the functions that a call of `value` may run, as a method of `owner`."""
    function = function_in(value)
    if function is None or function in found or function.__module__ == "torch.nn.modules.module":
        return
    found[function] = None
    names = [name for name in names_in(function) if name != "__init__"]
    for kind in owner.__mro__:
        for name in names:
            _reach(vars(kind).get(name), owner, found)
    if is_users(function):
        held = [function.__globals__.get(name) for name in names]
        held += [vars(m).get(name) for m in held if isinstance(m, ModuleType) for name in names]
        for each in held:
            if is_users(function_in(each)):
                _reach(each, owner, found)


def _is_setting(value: object) -> bool:
    """A list may be a log or a cache."""
    return _is_plain(value) and not isinstance(value, list)


class _Code:
    """What the call of one kind of layer runs."""

    def __init__(self, kind: type, methods: list[object]) -> None:
        found: dict[FunctionType, None] = {}
        for method in methods:
            _reach(method, kind, found)
        self.functions = list(filter(is_users, found))
        codes = (code for function in found for code in codes_in(function.__code__))
        steps = [step for code in codes for step in dis.get_instructions(code)]
        written = {step.argval for step in steps if step.opname in ("STORE_ATTR", "STORE_GLOBAL")}
        self._read = sorted({n for each in found for n in names_in(each)} - written - _NO_SETTINGS)

    def settings(self, layer: torch.nn.Module) -> Iterator[Setting]:
        tables = [vars(layer)]
        for value in map(vars(layer).get, self._read):
            if isinstance(value, SimpleNamespace) or dataclasses.is_dataclass(value):
                tables += [vars(value)] * (bool(self.functions) and hasattr(value, "__dict__"))
        places = [(table, name) for table in tables for name in self._read]
        for function in self.functions:
            places += [(function.__globals__, n) for n in names_in(function) if n in self._read]
        return ((table, n) for table, n in places if n in table and _is_setting(table[n]))


def _layers(module: torch.nn.Module, method: str) -> Iterator[tuple[torch.nn.Module, _Code]]:
    codes: dict[object, _Code] = {}
    for layer in module.modules():
        if isinstance(layer, torch.jit.ScriptModule | torch.fx.GraphModule):
            continue
        own = [value for value in vars(layer).values() if is_users(function_in(value))]
        methods = [inspect.getattr_static(type(layer), n, None) for n in ("forward", method)]
        key = (type(layer), *map(function_in, own))
        if key not in codes:
            codes[key] = _Code(type(layer), methods + own)
        yield layer, codes[key]


def settings_of(module: torch.nn.Module, method: str) -> list[Setting]:
    """The numbers, flags and texts that its code reads and does not write."""
    return [setting for layer, code in _layers(module, method) for setting in code.settings(layer)]


def code_fingerprint(module: torch.nn.Module) -> str:
    digest = hashlib.sha256()
    # A module that stands for another method of its child names that method.
    for layer, code in _layers(module, vars(module).get("called_method", "forward")):
        texts = [text_of(function.__code__) for function in code.functions]
        values = [(name, table[name]) for table, name in code.settings(layer)]
        others = [(n, v.__name__) for n, v in vars(layer).items() if _is_library_function(v)]
        digest.update(repr((type(layer).__name__, texts, values, sorted(others))).encode())
    return digest.hexdigest()[:32]


def _is_library_function(value: object) -> bool:
    """Such as an activation that a layer was given."""
    return isinstance(value, FunctionType | BuiltinFunctionType) and not is_users(value)
