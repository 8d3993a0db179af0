"""Where the runtimes' wheels keep their shared libraries."""

import importlib.util
from pathlib import Path

_PATTERNS = {
    "onnxruntime": "capi/libonnxruntime.so*",
    "openvino": "libs/libopenvino_c.so*",
}


def find() -> dict[str, Path]:
    """By runtime. The packages are not imported: that is slow, and starts their telemetry."""
    libraries = {}
    for runtime, pattern in _PATTERNS.items():
        spec = importlib.util.find_spec(runtime)
        folders = (spec and spec.submodule_search_locations) or []
        found = [path for folder in folders for path in Path(folder).glob(pattern)]
        if found:
            # Two wheels over each other leave two files; the later one matches the rest.
            libraries[runtime] = max(found, key=lambda path: path.stat().st_mtime)
    return libraries
