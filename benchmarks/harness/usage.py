"""Run a command and watch what its whole process tree costs."""

import os
import subprocess
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil


@dataclass
class Usage:
    """RSS counts a shared page once in every process that maps it; PSS counts it once in all.

    "Own" leaves out the command's children.
    """

    seconds: float = 0
    peak_rss_bytes: int = 0
    peak_pss_bytes: int = 0
    processor_seconds: float = 0
    own_seconds: float = 0
    own_peak_bytes: int = 0


def status_bytes(pid: int, field: str) -> int:
    """VmRSS is resident now, and VmHWM was at most. A process that has ended has neither."""
    words = Path(f"/proc/{pid}/status").read_text().partition(f"{field}:")[2].split()
    return 1024 * int(words[0]) if words else 0


def sum_over_tree(root: psutil.Process, measure: Callable[[psutil.Process], int]) -> int:
    total = 0
    for process in [root, *root.children(recursive=True)]:
        with suppress(psutil.Error):
            total += measure(process)
    return total


def watch(root: psutil.Process, usage: Usage) -> None:
    usage.own_seconds = root.cpu_times().user + root.cpu_times().system
    usage.own_peak_bytes = max(usage.own_peak_bytes, status_bytes(root.pid, "VmHWM"))
    rss = sum_over_tree(root, lambda p: p.memory_info().rss)
    usage.peak_rss_bytes = max(usage.peak_rss_bytes, rss)
    # PSS walks the page tables, so it is read only when it could set a new peak.
    if rss > usage.peak_pss_bytes:
        pss = sum_over_tree(root, lambda p: p.memory_full_info().pss)
        usage.peak_pss_bytes = max(usage.peak_pss_bytes, pss)


def children_seconds() -> float:
    return os.times().children_user + os.times().children_system


def run_watched(command: list[str], poll_seconds: float = 0.2) -> tuple[int, str, Usage]:
    """The exit status, the standard output and the cost. Standard error passes through."""
    usage, start, spent = Usage(), time.perf_counter(), children_seconds()
    # A file, because a full pipe would block the command while we poll.
    with tempfile.TemporaryFile("w+", encoding="utf-8") as output:
        with subprocess.Popen(command, stdout=output) as process:
            while process.returncode is None:
                # Any process may end while it is being read.
                with suppress(psutil.Error, OSError):
                    watch(psutil.Process(process.pid), usage)
                with suppress(subprocess.TimeoutExpired):
                    process.wait(poll_seconds)
        usage.seconds = time.perf_counter() - start
        usage.processor_seconds = children_seconds() - spent
        output.seek(0)
        return process.returncode, output.read(), usage
