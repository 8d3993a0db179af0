"""A module seen as a function from named tensors to named tensors."""

import contextlib
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import torch

from burnish._base.arrays import Array, Arrays, to_arrays
from burnish._base.calls import Arguments
from burnish._base.trees import Tree, leaves

Tensors = dict[str, torch.Tensor]

NARROW = (torch.float16, torch.bfloat16)


def to_tensors(arrays: Mapping[str, Array]) -> Tensors:
    """Copies, since a module may write into its arguments."""
    return {name: torch.from_numpy(np.array(array)) for name, array in arrays.items()}


@contextlib.contextmanager
def true_float32(threads: int | None = None, on_gpu: bool = False) -> Iterator[None]:
    """No gradients and no silent narrowing. All is restored afterwards."""
    backends: Any = torch.backends
    kinds = [getattr(backends.mkldnn, name, None) for name in ("matmul", "conv", "rnn")]
    narrowed = {kind: kind.fp32_precision for kind in kinds if kind is not None}
    narrowed = {kind: was for kind, was in narrowed.items() if was not in ("none", "ieee")}
    if on_gpu:  # Left alone, cuDNN multiplies float32 with a 10-bit fraction.
        cuda = (backends.cuda.matmul, backends.cudnn.conv, backends.cudnn.rnn)
        narrowed |= {kind: kind.fp32_precision for kind in cuda}
    usual = torch.get_num_threads()
    try:
        for kind in narrowed:
            kind.fp32_precision = "ieee"
        if threads not in (None, usual):
            torch.set_num_threads(threads)
        with torch.no_grad(), torch.autocast("cpu", enabled=False):
            yield
    finally:
        for kind, was in narrowed.items():
            kind.fp32_precision = was
        if threads not in (None, usual):
            torch.set_num_threads(usual)


class Flat(torch.nn.Module):
    """Tensors in and out by position, as tracers and exporters need them.

    `written` names an output for each input that the module writes into, which gets its new values.
    """

    def __init__(
        self,
        model: torch.nn.Module,
        arguments: Arguments,
        inputs: list[str],
        result: Tree,
        written: Mapping[str, str],
    ) -> None:
        super().__init__()
        self.training = False
        self.model = model
        self.arguments = arguments
        self.input_names = inputs
        self.result = result
        self.written = written
        self.output_names = [*(leaf.name for leaf in leaves(result)), *written.values()]

    def with_model(self, model: torch.nn.Module) -> "Flat":
        return Flat(model, self.arguments, self.input_names, self.result, self.written)

    def named(self, tensors: Mapping[str, Any]) -> Tensors:
        if self.written:
            tensors = {n: t.clone() if n in self.written else t for n, t in tensors.items()}
        call = self.arguments.build(tensors)
        outputs: Tensors = {}
        self.result.extract(self.model(*call.args, **call.kwargs), outputs)
        return outputs | {output: tensors[name] for name, output in self.written.items()}

    def forward(self, *tensors: torch.Tensor) -> tuple[torch.Tensor, ...]:
        return tuple(self.named(dict(zip(self.input_names, tensors, strict=True))).values())

    def run(self, arrays: Arrays) -> Arrays:
        with true_float32():
            return to_arrays(self.named(to_tensors(arrays)))

    def attempt(self, arrays: Arrays) -> Arrays | None:
        try:
            return self.run(arrays)
        except Exception:
            return None

    def repeatably(self, arrays: Arrays) -> Arrays | None:
        """An attempt that draws the same random numbers each time."""
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(0)
            return self.attempt(arrays)


def tensors_within(value: Any) -> Iterator[torch.Tensor]:
    if isinstance(value, torch.Tensor):
        yield value
    elif isinstance(value, slice):
        yield from tensors_within((value.start, value.stop, value.step))
    elif isinstance(value, tuple | list | Mapping):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from tensors_within(item)
