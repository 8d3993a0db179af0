"""Calls, kept on disk."""

import io
import os
import pickle
import sys
import tempfile
import threading
import weakref
from collections.abc import Iterator
from types import FunctionType
from typing import IO, Any, Generic, TypeVar

from burnish._base.arrays import Array
from burnish._errors import RuntimeFailure

_Item = TypeVar("_Item")


def _tensor_of(data: Array, like: tuple[Any, tuple[int, ...], Any]) -> Any:
    torch = sys.modules["torch"]
    dtype, shape, device = like
    tensor = torch.empty(shape, dtype=dtype)
    tensor.view(-1).view(torch.uint8).numpy()[:] = data
    return tensor.to(device)


class _Writer(pickle.Pickler):
    """Keeps classes and functions in memory, since local ones cannot be pickled."""

    def __init__(self, file: IO[bytes], kept: dict[int, object]) -> None:
        super().__init__(file, pickle.HIGHEST_PROTOCOL)
        self._kept = kept

    def persistent_id(self, value: object) -> int | None:
        if not isinstance(value, type | FunctionType):
            return None
        self._kept[id(value)] = value
        return id(value)

    def reducer_override(self, value: Any) -> Any:
        # PyTorch itself would write the whole storage of a view.
        torch = sys.modules.get("torch")
        if torch is None or not isinstance(value, torch.Tensor):
            return NotImplemented
        copy = torch.empty(value.shape, dtype=value.dtype).copy_(value.detach())
        data = copy.view(-1).view(torch.uint8).numpy()
        return _tensor_of, (data, (value.dtype, tuple(value.shape), value.device))


class _Reader(pickle.Unpickler):
    def __init__(self, file: IO[bytes], kept: dict[int, object]) -> None:
        super().__init__(file)
        self._kept = kept

    def persistent_load(self, key: int) -> object:
        return self._kept[key]


class Recording(Generic[_Item]):
    """Copies of items as they were when appended, in a temporary file that has no name."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._kept: dict[int, object] = {}
        self._spans: list[tuple[int, int]] = []
        self._lock = threading.Lock()

    def append(self, item: _Item) -> int:
        """Gives the item's place."""
        try:
            with self._lock:
                start = self._file.seek(0, os.SEEK_END)
                _Writer(self._file, self._kept).dump(item)
                self._file.flush()
                self._spans.append((start, self._file.tell() - start))
                return len(self._spans) - 1
        except OSError as error:
            raise RuntimeFailure(
                f"a call could not be recorded: {error.strerror}.\nFree some space, or set TMPDIR."
            ) from error

    def __len__(self) -> int:
        return len(self._spans)

    def __iter__(self) -> Iterator[_Item]:
        for start, size in list(self._spans):
            with self._lock:
                self._file.seek(start)
                data = self._file.read(size)
            yield _Reader(io.BytesIO(data), self._kept).load()
