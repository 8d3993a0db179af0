"""A child process that runs functions on request, so that a crash or a hang costs one row."""

import ctypes
import multiprocessing
import os
import signal
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, Self, TypeVar

T = TypeVar("T")

DEADLINE_SECONDS = 3600
PR_SET_PDEATHSIG = 1


class StepFailed(Exception):
    """A step that costs a row or a model, but not the run."""


def serve(connection: Connection, log: Path) -> None:
    if sys.platform == "linux":
        # A stopped process cannot notice that its parent has gone.
        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
    with log.open("w") as file:
        os.dup2(file.fileno(), sys.stdout.fileno())
        os.dup2(file.fileno(), sys.stderr.fileno())

    held: list[Any] = []
    while True:
        function, arguments, hold = connection.recv()
        reply: Any = None
        try:
            if hold:
                held = [function(*arguments)]
            else:
                reply = function(*held, *arguments)
        except Exception as error:
            traceback.print_exc()
            reply = StepFailed(" ".join(f"{type(error).__name__}: {error}".split())[:300])
        sys.stdout.flush()
        connection.send(reply)


class Worker:
    """Use it in a `with` block. What the child prints goes to `log`."""

    def __init__(self, log: Path) -> None:
        context = multiprocessing.get_context("spawn")
        self._log = log
        self._connection, theirs = context.Pipe()
        self._process = context.Process(target=serve, args=(theirs, log))
        self._process.start()
        theirs.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._process.kill()
        self._process.join()
        self._connection.close()

    def hold(self, factory: Callable[..., object], *arguments: object) -> None:
        """Keep the factory's result in the child, as the first argument of every later call."""
        self._request(factory, arguments, hold=True)

    def call(self, function: Callable[..., T], *arguments: object) -> T:
        result: T = self._request(function, arguments, hold=False)
        return result

    def _request(self, function: object, arguments: tuple[object, ...], hold: bool) -> Any:
        with self._awake():
            try:
                self._connection.send((function, arguments, hold))
                if not self._connection.poll(DEADLINE_SECONDS):
                    self._process.kill()
                    raise StepFailed(f"no answer in {DEADLINE_SECONDS} s (see {self._log.name})")
                reply = self._connection.recv()
            except (EOFError, ConnectionError):
                self._process.join()
                reply = StepFailed(f"its process ended with status {self._process.exitcode}")
        if isinstance(reply, StepFailed):
            raise StepFailed(f"{reply} (see {self._log.name})")
        return reply

    @contextmanager
    def _awake(self) -> Iterator[None]:
        # Thread pools spin after a run and would slow the next contender, so between requests
        # the child is stopped, and the stop is awaited.
        pid = self._process.pid
        assert pid is not None
        if self._process.is_alive():
            os.kill(pid, signal.SIGCONT)
        yield
        if self._process.is_alive():
            os.kill(pid, signal.SIGSTOP)
            os.waitid(os.P_PID, pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)


def isolated(log: Path, function: Callable[..., T], *arguments: object) -> T:
    """One call in a process of its own, whose memory and threads are gone afterwards."""
    with Worker(log) as worker:
        return worker.call(function, *arguments)
