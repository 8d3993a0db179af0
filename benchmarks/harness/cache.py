"""A record beside each file that is costly to make, saying what it was made from."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any


def stamp(path: Path) -> list[int]:
    """Changes when the file is written again."""
    status = path.stat()
    return [status.st_size, status.st_mtime_ns]


def cached(product: Path, key: object, reuse: bool, make: Callable[[], object]) -> Any:
    """What `make` returns, or returned when it last made `product` from `key`. Both are JSON."""
    record = product.with_suffix(".json")
    if reuse and product.exists() and record.exists():
        saved = json.loads(record.read_text())
        if saved["key"] == key:
            return saved["value"]
    record.unlink(missing_ok=True)
    value = make()
    record.write_text(json.dumps({"key": key, "value": value}))
    return value
