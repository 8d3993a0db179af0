"""Check that includes and imports point one way: to a file's own layer, or one on an earlier row.

Python's modules may not import each other in a circle either, even within a layer.
"""

import ast
import graphlib
import re
import sys
from collections.abc import Iterator
from pathlib import Path

ROWS = [
    ["burnish/base"],
    ["burnish/ir"],
    ["burnish/engine"],
    ["burnish/formats", "burnish/passes", "burnish/cost", "burnish/generation"],
    ["burnish/runtime"],
    ["burnish/backends", "burnish/measure"],
    ["burnish/techniques", "burnish/workloads"],
    ["burnish/search"],
    ["burnish/bench"],
    ["burnish/report"],
    ["burnish/package"],
    ["burnish/api"],
    ["cli", "worker"],
    ["python/src"],
]
# Under python/burnish. A module is in the innermost layer that holds it.
PYTHON_ROWS = [
    ["_errors", "_libraries"],
    ["_base", "_onnx", "_openvino"],
    ["_samples", "_inspection", "_hub"],
    ["_readers"],
    ["_tasks"],
    ["_package"],
    ["_sources"],
    ["_sources.torch", "_sources.jax", "_sources.tensorflow"],
    ["_sources.transformers", "_saved_model"],
    ["_sources.table"],
    ["_sources.pretrained", "_commands"],
    ["_import", "_named", "_pipeline"],
    ["__init__"],
    ["_fleet", "navigator", "jax", "__main__"],
]
# Files that belong to a layer from outside its folder.
MEMBERS = {"burnish/burnish.h": "burnish/api", "ray": "_fleet"}
ROW_OF = {layer: n for rows in (ROWS, PYTHON_ROWS) for n, row in enumerate(rows) for layer in row}
INCLUDE = re.compile(r'\s*#\s*include\s*(?:"([^"]+)"|<(burnish/[^>]+)>)')
# A module that is imported by its name, in this process or another.
NAMED = re.compile(r"(burnish\._[\w.]+)(:\w+)?")


def layer_of(name: str, separator: str) -> str | None:
    holders = [layer for layer in ROW_OF if (name + separator).startswith(layer + separator)]
    return MEMBERS.get(name) or max(holders, key=len, default=None)


def points_up(own: str, used: str) -> bool:
    return used != own and ROW_OF[used] >= ROW_OF[own]


def include_faults(root: Path) -> Iterator[str]:
    folders = [root / name for name in ("burnish", "cli", "worker", "python/src")]
    files = (f for folder in folders for f in folder.rglob("*") if f.suffix in (".h", ".cpp"))
    for path in sorted(file.relative_to(root).as_posix() for file in files):
        if (own := layer_of(path, "/")) is None:
            yield f"{path}: is in no layer"
            continue
        for number, line in enumerate((root / path).read_text("utf-8").splitlines(), start=1):
            if not (match := INCLUDE.match(line)):
                continue
            header = match[1] or match[2]
            used = None if ".." in header else layer_of(header, "/")
            if used is None:
                yield f"{path}:{number}: {header} is not a layer's header, named from the root"
            elif points_up(own, used):
                yield f"{path}:{number}: {own} may not include {header}"


def imports_in(file: Path, modules: dict[str, Path]) -> Iterator[tuple[int, str]]:
    """Each one's line and module, also of those inside functions. A relative one keeps its dots."""
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.Import):
            yield from ((node.lineno, alias.name) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            origin = "." * node.level + (node.module or "")
            for inner in (f"{origin}.{alias.name}" for alias in node.names):
                yield node.lineno, inner if inner in (*modules, "burnish._core") else origin
        elif isinstance(node, ast.Constant) and (match := NAMED.fullmatch(str(node.value))):
            yield node.lineno, match[1]


def import_faults(root: Path) -> Iterator[str]:
    files = sorted(file.relative_to(root) for file in root.glob("python/burnish/**/*.py"))
    modules = {".".join(f.with_suffix("").parts[1:]).removesuffix(".__init__"): f for f in files}
    layers = {name: layer_of(name.partition(".")[2] or "__init__", ".") for name in modules}
    imported: dict[str, set[str]] = {name: set() for name in modules}
    for name, path in modules.items():
        if (own := layers[name]) is None:
            yield f"{path}: is in no layer"
            continue
        for number, used in imports_in(root / path, modules):
            if used in modules:
                imported[name].add(used)
                if points_up(own, layers[used] or own):
                    yield f"{path}:{number}: {own} may not import {used}"
            elif used.startswith((".", "burnish.")) and used != "burnish._core":
                yield f"{path}:{number}: {used} is not a module, named from the root"
    try:
        graphlib.TopologicalSorter(imported).prepare()
    except graphlib.CycleError as error:
        circle = error.args[1][::-1]
        yield f"{modules[circle[0]]}: is in a circle of imports: {' -> '.join(circle)}"


def main(root: Path) -> int:
    faults = dict.fromkeys([*include_faults(root), *import_faults(root)])
    print("\n".join(faults) or "Includes and imports point one way.")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent.parent))
