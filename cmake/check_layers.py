"""Check that includes point one way: a file includes its own layer and those on lower rows."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

ROWS = [
    ["burnish/base"],
    ["burnish/ir"],
    ["burnish/formats", "burnish/passes", "burnish/cost", "burnish/engine"],
    ["burnish/runtime"],
    ["burnish/backends", "burnish/measure"],
    ["burnish/techniques"],
    ["burnish/search"],
    ["burnish/bench"],
    ["burnish/report"],
    ["burnish/package"],
    ["burnish/api"],
    ["cli", "worker"],
    ["python/src"],
]
ROW_OF = {layer: row for row, layers in enumerate(ROWS) for layer in layers}
INCLUDE = re.compile(r'\s*#\s*include\s*(?:"([^"]+)"|<(burnish/[^>]+)>)')


def layer_of(path: str) -> str | None:
    if path == "burnish/burnish.h":
        return "burnish/api"
    return next((layer for layer in ROW_OF if path.startswith(layer + "/")), None)


def faults_in(path: str, text: str) -> Iterator[str]:
    own = layer_of(path)
    if own is None:
        yield f"{path}: is in no layer"
        return
    for number, line in enumerate(text.splitlines(), start=1):
        if not (match := INCLUDE.match(line)):
            continue
        header = match[1] or match[2]
        used = None if ".." in header else layer_of(header)
        if used is None:
            yield f"{path}:{number}: {header} is not a layer's header, named from the root"
        elif used != own and ROW_OF[used] >= ROW_OF[own]:
            yield f"{path}:{number}: {own} may not include {header}"


def main(root: Path) -> int:
    folders = sorted({layer.split("/")[0] for layer in ROW_OF})
    files = [f for folder in folders for f in sorted((root / folder).rglob("*"))]
    faults = [
        fault
        for file in files
        if file.suffix in (".h", ".cpp")
        for fault in faults_in(file.relative_to(root).as_posix(), file.read_text(encoding="utf-8"))
    ]
    print("\n".join(faults) or "Includes point one way.")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent.parent))
