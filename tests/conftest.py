"""Which tests are for a release, and how long each test takes."""

import fcntl
import warnings
from collections import Counter
from pathlib import Path

import pytest

RELEASE = Path(__file__).with_name("release.txt")
DURATIONS = Path(__file__).parents[1] / "build" / "durations.txt"

# TensorFlow cannot share a process with PyTorch, and Ray must have no network. So these folders
# are collected only when they are named.
collect_ignore = ["python/tensorflow", "python/ray"]


def short_name(nodeid: str) -> str:
    return nodeid.removeprefix("tests/python/")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    lines = [line for line in RELEASE.read_text().splitlines() if line and line[0] != "#"]
    is_slow = {line.removeprefix("!"): line[0] != "!" for line in lines}
    found = set()
    for item in items:
        case = short_name(item.nodeid)
        names = case, case.partition("[")[0], case.partition("::")[0]
        found.update(names)
        if next((is_slow[name] for name in names if name in is_slow), False):
            item.add_marker("release")
    if not any("::" in argument for argument in config.args):
        for name in sorted(is_slow.keys() - found):
            if name.partition("::")[0] in found:
                warnings.warn(f"{RELEASE.name} lists {name}, which is no test", stacklevel=1)


def pytest_terminal_summary(terminalreporter: pytest.TerminalReporter) -> None:
    """Keeps each test's latest time, with that of the fixtures that it set up, longest first."""
    seconds, stages = Counter(), {}
    for reports in terminalreporter.stats.values():
        for report in reports:
            if isinstance(report, pytest.TestReport):
                name = short_name(report.nodeid)
                seconds[name] += report.duration
                stages[name] = "release" if "release" in report.keywords else "ci"
    DURATIONS.parent.mkdir(exist_ok=True)
    with DURATIONS.open("a+") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        file.seek(0)
        for time, stage, name in (line.rstrip("\n").split(maxsplit=2) for line in file):
            if name not in stages:
                seconds[name], stages[name] = float(time), stage
        file.truncate(0)
        file.writelines(f"{t:7.2f} {stages[name]:7} {name}\n" for name, t in seconds.most_common())
