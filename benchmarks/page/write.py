"""The files that are made from the published figures."""

from pathlib import Path

from benchmarks.harness.options import REPOSITORY
from benchmarks.page import results
from benchmarks.page.chart import chart_of
from benchmarks.page.tables import with_tables

PAGE, CHART = (REPOSITORY / "docs" / name for name in ("benchmarks.md", "benchmarks.svg"))


def generated() -> dict[Path, str]:
    """What each file should hold. The chart is of one processor."""
    published = results.read_all()
    return {
        PAGE: with_tables(PAGE.read_text(encoding="utf-8"), published),
        CHART: chart_of(published[0]),
    }


def write_page() -> None:
    for file, text in generated().items():
        file.write_text(text, encoding="utf-8")
