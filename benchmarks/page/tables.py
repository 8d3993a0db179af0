"""The page's tables, from the published figures."""

import re
from typing import Any

from benchmarks.harness.machine import Machine
from benchmarks.harness.output import Cells, markdown_table
from benchmarks.page.results import Results

# The suites that race another optimizer come first.
_ORDER = ("peers", "embedding", "generation", "speech", "tasks")
_GENERATED = re.compile(r"(<!-- generated -->\n).*?(<!-- end -->)", re.DOTALL)


def two_digits(value: float) -> str:
    """A second run seldom repeats a third."""
    rounded = float(f"{value:.2g}")
    return f"{rounded:,.0f}" if abs(rounded) >= 10 else f"{rounded:#.2g}"


def in_order(results: Results) -> list[dict[str, Any]]:
    return sorted(results["cases"], key=lambda own: _ORDER.index(own["suite"]))


def _points(loss: float | None) -> str:
    if loss is None:
        return ""
    return two_digits(loss) if abs(loss) >= 10 else f"{round(loss, 1) + 0:.1f}"


def _cells(case: dict[str, Any]) -> Cells:
    value, low, high = (case["lead"][key] for key in ("value", "low", "high"))
    remark = ", **slower**" if high < 1 else ", **a tie**" if low <= 1 else ""
    return {
        "Model": case["model"],
        "A call": case["call"],
        "Fastest rival": case["rival"],
        "Burnish's lead": f"{two_digits(value)} ({two_digits(low)} to {two_digits(high)}){remark}",
        "Burnish, ms": two_digits(case["milliseconds"]),
        "Measure": case["measure"],
        "Budget": case["budget"],
        "Burnish loses": _points(case["loss"]),
        "The rival loses": _points(case["rival_loss"]),
    }


def processor_of(results: Results) -> str:
    machine = Machine(**results["machine"])
    return f"{machine.processor} ({', '.join(machine.features)}), {machine.cores} cores"


def section_of(results: Results) -> str:
    versions = ", ".join(map(" ".join, results["machine"]["versions"].items()))
    commits = ", ".join(sorted({own["commit"] for own in results["cases"]}))
    table = markdown_table([_cells(own) for own in in_order(results)])
    return f"### {processor_of(results)}\n\n{table}\n\nCommit {commits}. {versions}.\n"


def with_tables(page: str, all_results: list[Results]) -> str:
    """The page, with a table for each processor between its two marks."""
    sections = "\n".join(map(section_of, all_results))
    return _GENERATED.sub(lambda marks: f"{marks[1]}\n{sections}\n{marks[2]}", page, count=1)
