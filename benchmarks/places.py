"""Where the benchmarks read their data and keep their work."""

import argparse
import os
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parent.parent


def add_work(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--work",
        type=Path,
        default=REPOSITORY / "build" / "benchmarks",
        metavar="DIR",
        help="for exports, packages and results (default: build/benchmarks)",
    )


def add_shared(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--shared",
        type=Path,
        default=os.environ.get("BURNISH_SHARED") or REPOSITORY.parent / "shared",
        metavar="DIR",
        help="holds data/ and cases/ (default: $BURNISH_SHARED, or ../shared)",
    )
