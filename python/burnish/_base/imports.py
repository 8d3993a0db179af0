"""Libraries that are optional. Nothing here imports one."""

import importlib.util
import sys

from burnish._errors import Unsupported


def require(libraries: list[str], subject: str, extra: str) -> None:
    if missing := [name for name in libraries if not importlib.util.find_spec(name)]:
        raise Unsupported(
            f"{subject} needs {' and '.join(missing)}, which this Python lacks.\n"
            f"Run `pip install 'burnish[{extra}]'`."
        )


def is_a(value: object, library: str, *path: str) -> bool:
    """Whoever holds an instance of a library's class has imported that library."""
    kind: object = sys.modules.get(library)
    for name in path:
        kind = getattr(kind, name, None)
    return isinstance(kind, type) and isinstance(value, kind)
