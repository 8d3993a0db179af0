"""A record beside each file that is costly to make, saying what it was made from."""

import json
from pathlib import Path
from typing import Any


def stamp(path: Path) -> list[int]:
    """Changes when the file is written again."""
    status = path.stat()
    return [status.st_size, status.st_mtime_ns]


def recall(product: Path, key: object) -> Any:
    """What was recorded when `product` was made, if it still exists and was made from `key`."""
    record = product.with_suffix(".json")
    if not (product.exists() and record.exists()):
        return None
    saved = json.loads(record.read_text())
    return saved["value"] if saved["key"] == key else None


def remember(product: Path, key: object, value: object) -> None:
    product.with_suffix(".json").write_text(json.dumps({"key": key, "value": value}))


def forget(product: Path) -> None:
    product.with_suffix(".json").unlink(missing_ok=True)
