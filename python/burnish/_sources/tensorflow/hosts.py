"""Where a `Program` lives: beside the caller's model, or in a process of its own."""

import sys
from pathlib import Path
from typing import Any, Protocol

from burnish import _core
from burnish._base.imports import require
from burnish._errors import InputError, warn
from burnish._sources.tensorflow.interface import Interface
from burnish._sources.tensorflow.process import Process


class Host(Protocol):
    interface: Interface

    def call(self, method: str, *arguments: object) -> Any:
        """A method of the program."""

    def use_threads(self, threads: int) -> bool:
        """Whether the program is a new one, which is yet to be traced."""


class Local:
    def __init__(self, model: Any) -> None:
        from burnish._sources.tensorflow.load import of_object

        self._program = of_object(model)
        self._has_warned = False
        self.interface = self._program.interface()

    def call(self, method: str, *arguments: object) -> Any:
        return getattr(self._program, method)(*arguments)

    def use_threads(self, threads: int) -> bool:
        if threads != self.interface.threads and not self._has_warned:
            self._has_warned = True
            warn(
                f"TensorFlow has started with {self.interface.threads} threads, so the baseline "
                f"runs on those, not on {threads}. To change that, call "
                "tf.config.threading.set_intra_op_parallelism_threads before building the model."
            )
        return False


class Remote:
    """`scratch` holds the file, if it is ours."""

    def __init__(
        self, path: Path, name: str = "", scratch: _core.ScratchFolder | None = None
    ) -> None:
        self._path = path.resolve() if path.is_dir() else path.absolute()
        self._name = name or self._path.name
        if self._name.isdecimal():
            self._name = f"{self._path.parent.name}/{self._name}"
        self._scratch = scratch
        self._start(None)

    def _start(self, threads: int | None) -> None:
        self._process = Process()
        self._process.hold(
            "burnish._sources.tensorflow.load:of_path", self._path, self._name, threads
        )
        self.interface: Interface = self.call("interface")

    def call(self, method: str, *arguments: object) -> Any:
        return self._process.call(f".{method}", *arguments)

    def use_threads(self, threads: int) -> bool:
        """TensorFlow fixes its threads when it starts."""
        if threads == self.interface.threads:
            return False
        self._process.close()
        self._start(threads)
        return True


def host_of(model: Any) -> Host:
    require(["tensorflow", "tf2onnx"], "a Keras or TensorFlow model", "tensorflow")
    keras: Any = sys.modules.get("keras")
    if not (keras and isinstance(model, keras.Model)) or keras.backend.backend() == "tensorflow":
        if "tensorflow" not in sys.modules:
            raise InputError(
                f"the model is of type {type(model).__name__}.\n"
                "Give a Keras model, a tf.Module or a loaded SavedModel."
            )
        return Local(model)
    scratch = _core.ScratchFolder()
    model.save(scratch.path / "model.keras")
    warn(
        f"Keras runs on {keras.backend.backend()} here, but the reference and the baseline are a "
        "copy of the model on TensorFlow."
    )
    return Remote(scratch.path / "model.keras", model.name, scratch)
