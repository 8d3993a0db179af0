"""TensorFlow as the core's reference and baseline, and its export."""

from collections.abc import Sequence
from pathlib import Path

from burnish._base import trees
from burnish._base.arrays import Arrays, as_arrays
from burnish._base.calls import Arguments, Namer, Names
from burnish._base.framework import Runner, Traits
from burnish._base.tensor_info import ValueInfo
from burnish._errors import RuntimeFailure, Unsupported, first_line
from burnish._samples.axes import BATCH, Dims, value_infos
from burnish._sources.adapter import result_tree
from burnish._sources.tensorflow.hosts import Host
from burnish._sources.tensorflow.process import Process


class TensorFlowRunner(Runner):
    """Also the flat model. It runs the host's program, which holds only the latest trace."""

    name = "tensorflow"
    traits = Traits(usual=True)
    result: trees.Tree

    def __init__(self, host: Host, arguments: Arguments, inputs: list[str], outputs: Names) -> None:
        self.version = host.interface.version
        self.arguments = arguments
        self.input_names = inputs
        self._host = host
        self._wished_outputs = outputs
        self._traced: list[ValueInfo] = []
        self._staged: Sequence[Arrays] = ()

    def trace(self, inputs: list[ValueInfo]) -> None:
        self._traced, self._staged = [], ()
        result = self._host.call("trace", self.arguments, inputs)
        outputs = Namer(self._wished_outputs, self.input_names)
        self.result = result_tree(self._host.interface.name, result, outputs, lambda *_: "")
        self._traced, self._output_names = inputs, list(outputs.tensors)

    def attempt(self, arrays: Arrays) -> Arrays | None:
        dims: Dims = {name: [BATCH, *a.shape[1:]][: a.ndim] for name, a in arrays.items()}
        try:
            if (inputs := value_infos(arrays, dims)) != self._traced:
                self.trace(inputs)
            return self.run(arrays)
        except RuntimeFailure:
            return None

    def build(self, threads: int) -> None:
        if self._host.use_threads(threads):
            self.trace(self._traced)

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

    def export(self, folder: Path) -> Path:
        saved, path = folder.absolute() / "saved", folder.absolute() / "model.onnx"
        names = self.input_names, self._output_names
        try:
            with Process() as converter:
                self._host.call("save", saved)
                converter.call("burnish._sources.tensorflow.convert:convert", saved, *names, path)
        except RuntimeFailure as error:
            raise Unsupported(f"{first_line(error)}.") from error
        return path
