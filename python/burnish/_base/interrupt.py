"""Ctrl-C as a request to end the search."""

import signal
import threading
from types import FrameType
from typing import Self


class StopRequest:
    """While entered, the first Ctrl-C in a search is noted instead of raised.

    It still raises before the core first asks, when there is no result to keep, and the second
    time. A handler that the program set itself is left alone.
    """

    def __init__(self) -> None:
        self.requested = False
        self._asked = False
        self._installed = False

    def __call__(self) -> bool:
        self._asked = True
        return self.requested

    def _handle(self, _signal: int, _frame: FrameType | None) -> None:
        if self.requested or not self._asked:
            raise KeyboardInterrupt
        self.requested = True

    def __enter__(self) -> Self:
        self._installed = (
            threading.current_thread() is threading.main_thread()
            and signal.getsignal(signal.SIGINT) is signal.default_int_handler
        )
        if self._installed:
            signal.signal(signal.SIGINT, self._handle)
        return self

    def __exit__(self, *_details: object) -> None:
        if self._installed:
            signal.signal(signal.SIGINT, signal.default_int_handler)
