"""The neighbouring Python files that a factory needs. They are read, and never run."""

import ast
from collections.abc import Iterator
from pathlib import Path

_IMPORTERS = {"import_module", "__import__"}


def _imports(file: Path, root: Path) -> Iterator[tuple[Path, str]]:
    """Each dotted name that may be a module, with the folder that it starts from."""
    try:
        tree = ast.parse(file.read_bytes())
    except (OSError, SyntaxError, ValueError):
        return  # Sending or importing the file reports it.
    for node in ast.walk(tree):
        match node:
            case ast.Import(names=names):
                yield from ((root, alias.name) for alias in names)
            case ast.ImportFrom(module=module, names=names, level=level):
                start = file.parents[min(level, len(file.parents)) - 1] if level else root
                yield from ((start, f"{module or ''}.{alias.name}") for alias in names)
            case ast.Call(
                func=ast.Name(id=called) | ast.Attribute(attr=called),
                args=[ast.Constant(value=str(name)), *_],
            ) if called in _IMPORTERS:
                yield (file.parent if name.startswith(".") else root), name


def _files_of(start: Path, name: str) -> Iterator[Path]:
    """The module, and the packages on the way to it."""
    for part in filter(str.isidentifier, name.split(".")):
        start /= part
        yield from filter(Path.is_file, (start / "__init__.py", start.with_suffix(".py")))


def imported_files(factory: Path) -> set[Path]:
    """The file, and those under its folder that it imports, directly or not."""
    root, found, unread = factory.parent, {factory}, [factory]
    while unread:
        for start, name in _imports(unread.pop(), root):
            new = {file for file in _files_of(start, name) if file.is_relative_to(root)} - found
            found |= new
            unread += new
    return found
