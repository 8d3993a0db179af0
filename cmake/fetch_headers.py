"""Install a few conda-forge packages, each into its own folder and without its dependencies.

Usage: fetch_headers.py FOLDER PLATFORM NAME=SPEC...
"""

from __future__ import annotations

import asyncio
import os
import sys
from pathlib import Path

import rattler


async def fetch(folder: Path, platform: str, packages: list[str]) -> None:
    gateway = rattler.Gateway()
    for name, _, spec in (package.partition("=") for package in packages):
        complete = folder / name / "complete"
        if complete.exists():
            continue
        print(f"-- Installing {spec} from conda-forge", flush=True)
        found = await gateway.query(["conda-forge"], [platform], [spec], recursive=False)
        matches = [record for subdir in found for record in subdir]
        if not matches:
            raise SystemExit(f"conda-forge has no package that matches '{spec}'.")
        newest = max(matches, key=lambda record: (record.version, record.build_number))
        await rattler.install([newest], target_prefix=folder / name, show_progress=False)
        complete.touch()


if __name__ == "__main__":
    asyncio.run(fetch(Path(sys.argv[1]), sys.argv[2], sys.argv[3:]))
    # rattler's threads can crash the interpreter while it shuts down.
    os._exit(0)
