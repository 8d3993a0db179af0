"""Install a few conda-forge packages into a folder, without their dependencies.

Usage: fetch_headers.py PREFIX PLATFORM SPEC...
"""

from __future__ import annotations

import asyncio
import os
import sys
from pathlib import Path

import rattler


async def fetch(prefix: Path, platform: str, specs: list[str]) -> None:
    gateway = rattler.Gateway()
    records = []
    for spec in specs:
        found = await gateway.query(["conda-forge"], [platform], [spec], recursive=False)
        matches = [record for subdir in found for record in subdir]
        if not matches:
            raise SystemExit(f"conda-forge has no package that matches '{spec}'.")
        records.append(max(matches, key=lambda record: (record.version, record.build_number)))
    await rattler.install(records, target_prefix=prefix, show_progress=False)


if __name__ == "__main__":
    asyncio.run(fetch(Path(sys.argv[1]), sys.argv[2], sys.argv[3:]))
    # rattler's threads can crash the interpreter while it shuts down.
    os._exit(0)
