"""A module seen as a function from named tensors to named tensors."""

import contextlib
from collections.abc import Iterator, Mapping
from typing import Any

import torch

from burnish._base.arrays import Arrays, to_arrays
from burnish._base.calls import Arguments
from burnish._base.trees import Mismatch, Tree, leaves
from burnish._errors import RuntimeFailure, first_line
from burnish._samples.axes import are_close, last_rows
from burnish._sources.torch.tensors import Tensors, to_tensors


@contextlib.contextmanager
def true_float32(threads: int | None = None) -> Iterator[None]:
    """No gradients and no silent narrowing. All is restored afterwards."""
    backends: Any = torch.backends.mkldnn
    kinds = [getattr(backends, name, None) for name in ("matmul", "conv", "rnn")]
    narrowed = {kind: kind.fp32_precision for kind in kinds if kind is not None}
    narrowed = {kind: was for kind, was in narrowed.items() if was not in ("none", "ieee")}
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


def reason_of(error: BaseException) -> str:
    if isinstance(error, Mismatch):
        return f"its result varies: {error.sentence('the result')}"
    lines = str(error).strip().splitlines()
    if "TorchScript" in "".join(lines[:1]) and len(lines) > 1:
        return lines[-1].rstrip(".")  # after a traceback of the script
    return f"{type(error).__name__}: {first_line(error)}"


@contextlib.contextmanager
def as_runtime_failure() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # A module's own code may raise anything.
        raise RuntimeFailure(f"{reason_of(error)}.") from error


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

    def attempt(self, arrays: Arrays) -> Arrays | None:
        """The outputs, or None if the module refuses these inputs."""
        try:
            with true_float32():
                return to_arrays(self.named(to_tensors(arrays)))
        except Exception:
            return None

    def repeatably(self, arrays: Arrays) -> Arrays | None:
        """An attempt that draws the same random numbers each time."""
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(0)
            return self.attempt(arrays)

    def takes_batches(self, arrays: Arrays) -> bool:
        """Whether the first axis counts samples: any number go, and none depends on another."""
        pairs = last_rows(self.attempt, arrays)
        if pairs is None:
            return False
        return bool(pairs or not _is_sequence_model(self.model)) and all(map(are_close, pairs))


def _is_sequence_model(model: torch.nn.Module) -> bool:
    return any(getattr(part, "batch_first", True) is False for part in model.modules())
