"""TensorFlow as the engine's reference and baseline, and its export."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from burnish._base import trees
from burnish._base.arrays import Arrays, as_arrays
from burnish._base.calls import Arguments, Namer
from burnish._base.framework import Traits
from burnish._base.tensor_info import ValueInfo
from burnish._errors import RuntimeFailure, Unsupported, first_line
from burnish._sources.tensorflow.hosts import Host
from burnish._sources.tensorflow.process import Process


class TensorFlowRunner:
    """Traces the host's program. That takes the place of an earlier trace."""

    name = "tensorflow"
    build_seconds = 0.0
    most_gain = 0.0
    traits = Traits(usual=True)

    def __init__(
        self, host: Host, arguments: Arguments, inputs: list[ValueInfo], outputs: Namer
    ) -> None:
        self.version = host.interface.version
        self._host = host
        self._arguments = arguments
        self._inputs = inputs
        self._staged: Sequence[Arrays] = ()
        self.result = trees.tree_of(host.call("trace", arguments, inputs), outputs)
        self._output_names = list(outputs.tensors)
        if not self._output_names:
            raise Unsupported(f"{host.interface.name} returns no tensor.\nGive a model that does.")

    def build(self, threads: int) -> None:
        if self._host.use_threads(threads):
            self._host.call("trace", self._arguments, self._inputs)
            self._staged = ()

    def run(self, arrays: Arrays, threads: int | None = None) -> Arrays:
        outputs = self._host.call("run", arrays)
        return as_arrays(dict(zip(self._output_names, outputs, strict=True)))

    def stage(self, arrays: Arrays) -> Arrays:
        return {name: array.copy() for name, array in arrays.items()}

    def time(self, staged: Sequence[Arrays], first: int, count: int, threads: int) -> float:
        if staged is not self._staged:
            self._host.call("stage", list(staged))
            self._staged = staged
        return float(self._host.call("time", first, count))

    def serve(self, tensors: dict[str, Any]) -> Arrays:
        return self.run(as_arrays(tensors))

    def export(self, folder: Path) -> Path:
        saved, path = folder.absolute() / "saved", folder.absolute() / "model.onnx"
        names = [name for name, _, _ in self._inputs], self._output_names
        try:
            with Process() as converter:
                self._host.call("save", saved)
                converter.call("burnish._sources.tensorflow.convert:convert", saved, *names, path)
        except RuntimeFailure as error:
            raise Unsupported(f"{first_line(error)}.") from error
        return path
