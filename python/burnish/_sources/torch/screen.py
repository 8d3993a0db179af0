"""Looks through a .pt2 file for what PyTorch's loader would unpickle or run."""

import ast
import io
import json
import re
import zipfile
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import Any

import torch

from burnish._errors import InputError
from burnish._sources.torch.quiet import quietly

# The loader evaluates the sizes' formulas and their guards as Python. These are what they need.
_FUNCTIONS = {"abs", "bool", "ceiling", "float", "floor", "int", "len", "max", "min", "round"}
_NAMES = re.compile(r"[A-Z][A-Za-z_0-9]*|[a-z]{1,3}[0-9]+|math|oo|int_oo|true|false")
_METHODS = {"ceil", "floor", "isnan", "item", "size", "sqrt", "storage_offset", "stride", "trunc"}
_PARTS = (
    *(ast.Expression, ast.Call, ast.keyword, ast.Subscript, ast.Tuple, ast.Load, ast.IfExp),
    *(ast.BinOp, ast.BoolOp, ast.UnaryOp, ast.Compare),
    *(ast.operator, ast.boolop, ast.unaryop, ast.cmpop),
)


def _is_plain(node: ast.AST) -> bool:
    if isinstance(node, ast.Name):
        return node.id in _FUNCTIONS or bool(_NAMES.fullmatch(node.id))
    if isinstance(node, ast.Constant):
        # SymPy evaluates a string that it is given.
        return not isinstance(node.value, str) or bool(re.fullmatch(r"[\w.+/ -]*", node.value))
    if isinstance(node, ast.Attribute):
        return not node.attr.startswith("_")
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
        return node.func.attr in _METHODS
    if isinstance(node, ast.Call):
        return isinstance(node.func, ast.Name)
    return isinstance(node, _PARTS)


def _is_formula(text: object) -> bool:
    try:
        return all(map(_is_plain, ast.walk(ast.parse(str(text), mode="eval"))))
    except (SyntaxError, ValueError):
        return False


def _code_in(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        if value.get("use_pickle"):
            yield f"the pickled object '{value.get('path_name')}'"
        formulas = [value.get("expr_str", 0), *(value.get("guards_code") or [])]
        yield from (f"the Python code {f!r:.60}" for f in formulas if not _is_formula(f))
        if "use_pickle" in value and not str(value.get("path_name")).startswith(
            ("weight_", "tensor_")
        ):
            yield f"the pickled object '{value.get('path_name')}'"
    for part in value.values() if isinstance(value, dict) else value:
        if isinstance(part, dict | list):
            yield from _code_in(part)


def _holds_only_tensors(content: bytes) -> bool:
    try:
        with quietly():
            torch.load(io.BytesIO(content), "cpu", weights_only=True)
    except Exception:  # The unpickler's errors have no common base.
        return not content
    return True


def _findings(archive: zipfile.ZipFile) -> Iterator[str]:
    for member in archive.infolist():
        name = PurePosixPath(member.filename.lower())
        if "aotinductor" in name.parts:
            yield "compiled code"
        elif name.suffix == ".pt" and not _holds_only_tensors(archive.read(member)):
            yield f"pickled objects in '{name.name}'"
        elif name.suffix == ".json" and "extra" not in name.parts[:2]:
            yield from _code_in([json.loads(archive.read(member))])


def screen(path: Path) -> None:
    try:
        with zipfile.ZipFile(path) as archive:
            found = next(_findings(archive), None)
    except Exception as error:  # Whatever cannot be looked through is not loaded.
        found = f"a part that cannot be read ({type(error).__name__})"
    if found:
        raise InputError(
            f"{path} holds {found}, and Burnish runs no code from a model's file.\n"
            "If you trust it, load it with torch.export.load, in a factory or in your program."
        )
