"""The calls of a pipeline itself, recorded so that its results can be computed again."""

import contextlib
import functools
import inspect
import threading
from collections.abc import Callable, Iterator, Mapping
from types import FunctionType
from typing import Any
from unittest import mock

from burnish._base.calls import Call
from burnish._samples.recording import Recording


def _methods(kind: type) -> dict[str, FunctionType]:
    names = [name for name in dir(kind) if name == "__call__" or not name.startswith("_")]
    found = {name: inspect.getattr_static(kind, name) for name in names}
    return {
        name: method
        for name, method in found.items()
        if isinstance(method, FunctionType)
        and (name == "__call__" or method.__module__ != "torch.nn.modules.module")
    }


class Requests:
    """`counts` says how many calls each part has recorded so far."""

    def __init__(self, pipeline: object, counts: Callable[[], dict[str, int]]) -> None:
        self.pipeline = pipeline
        self._counts = counts
        self._inside = threading.local()
        self.forget()

    def forget(self) -> None:
        self.reached: set[str] = set()
        """The parts that were called within a request."""
        self._calls: Recording[tuple[str, Call]] = Recording()
        self._wanted: set[int] = set()

    def _recorder(self, name: str, method: FunctionType) -> Callable[..., Any]:
        @functools.wraps(method)
        def record(owner: object, /, *args: Any, **kwargs: Any) -> Any:
            if owner is not self.pipeline or vars(self._inside):
                return method(owner, *args, **kwargs)
            place, before = self._keep(name, Call(*args, **kwargs)), self._counts()
            self._inside.name = name
            try:
                result = method(owner, *args, **kwargs)
            finally:
                del self._inside.name
            reached = {part for part, count in self._counts().items() if count > before[part]}
            if reached and place is not None:
                self.reached |= reached
                self._wanted.add(place)
            return result

        return record

    def _keep(self, name: str, call: Call) -> int | None:
        try:
            return self._calls.append((name, call))
        except Exception:  # An argument that cannot be copied may raise anything.
            return None

    @contextlib.contextmanager
    def recording(self) -> Iterator[None]:
        kind = type(self.pipeline)
        with contextlib.ExitStack() as stack:
            for name, method in ({} if issubclass(kind, Mapping) else _methods(kind)).items():
                stack.enter_context(mock.patch.object(kind, name, self._recorder(name, method)))
            yield

    def results(self) -> Iterator[Any]:
        for place, (name, call) in enumerate(self._calls):
            if place in self._wanted:
                yield getattr(self.pipeline, name)(*call.args, **call.kwargs)
