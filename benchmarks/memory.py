"""Run a command and watch the memory of its whole process tree."""

import subprocess
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import psutil

POLL_SECONDS = 0.2


@dataclass(frozen=True)
class Usage:
    """RSS counts a shared page once in every process that maps it; PSS counts it once in all."""

    seconds: float
    peak_rss_bytes: int
    peak_pss_bytes: int


def sum_over_tree(root: psutil.Process, measure: Callable[[psutil.Process], int]) -> int:
    total = 0
    # Any of them may end while it is being read.
    with suppress(psutil.Error):
        for process in [root, *root.children(recursive=True)]:
            with suppress(psutil.Error):
                total += measure(process)
    return total


def run_watched(command: list[str]) -> tuple[int, str, Usage]:
    """The exit status, the standard output and the cost. Standard error passes through."""
    rss_peak = pss_peak = 0
    start = time.perf_counter()
    # A file, because a full pipe would block the command while we poll.
    with tempfile.TemporaryFile("w+", encoding="utf-8") as output:
        with subprocess.Popen(command, stdout=output) as process:
            root = psutil.Process(process.pid)
            while process.returncode is None:
                rss = sum_over_tree(root, lambda p: p.memory_info().rss)
                rss_peak = max(rss_peak, rss)
                # PSS walks the page tables, so it is read only when it could set a new peak.
                if rss > pss_peak:
                    pss = sum_over_tree(root, lambda p: p.memory_full_info().pss)
                    pss_peak = max(pss_peak, pss)
                with suppress(subprocess.TimeoutExpired):
                    process.wait(POLL_SECONDS)
        usage = Usage(time.perf_counter() - start, rss_peak, pss_peak)
        output.seek(0)
        return process.returncode, output.read(), usage
