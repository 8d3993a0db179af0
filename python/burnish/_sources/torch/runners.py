"""PyTorch's own ways to run a module."""

import os
import shutil
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import torch

from burnish._base.arrays import Arrays, to_arrays
from burnish._base.calls import Call
from burnish._base.framework import Runner, Traits, mean_seconds
from burnish._errors import RuntimeFailure, Unsupported
from burnish._sources.failures import as_runtime_failure, reason_of
from burnish._sources.torch.devices import PROCESSOR, Place, places
from burnish._sources.torch.export import Graphs, exporting
from burnish._sources.torch.flat import Flat, Tensors, to_tensors, true_float32
from burnish._sources.torch.jit import jit
from burnish._sources.torch.moved import Captured, Moved
from burnish._sources.torch.quiet import quietly

Function = Callable[..., Any]

# Inductor builds C++ for the timed shape, and again for dynamic ones.
_COMPILE_SECONDS = 40
_COMPILE_SECONDS_PER_STEP = 0.15
_COMPILE_GAIN = 2.5


class FlatRunner(Runner):
    """`make` gives a function that takes and gives tensors in Flat's order."""

    version = str(torch.__version__)

    def __init__(self, name: str, graphs: Graphs, make: Callable[[], Function]) -> None:
        self.name = name
        self._flat = graphs.flat
        self._types = dict(
            zip(self._flat.input_names, (t.dtype for t in graphs.example()), strict=True)
        )
        self._make = make
        self._built: Any = None

    def build(self, threads: int) -> None:
        try:
            with quietly(), true_float32(threads):
                self._built = self._built or self._make()
        except Exception as error:  # A module's own code may raise anything.
            is_ours = isinstance(error, Unsupported)
            raise RuntimeFailure(str(error) if is_ours else f"{reason_of(error)}.") from error

    def _call(self, tensors: Tensors) -> Call:
        return Call(*[tensors[name] for name in self._flat.input_names])

    def _outputs(self, tensors: Tensors) -> Tensors:
        outputs = self._built(*self._call(tensors).args)
        return dict(zip(self._flat.output_names, outputs, strict=True))

    def run(self, arrays: Arrays, threads: int | None) -> Arrays:
        with as_runtime_failure(), true_float32(threads):
            return to_arrays(self._outputs(to_tensors(arrays)))

    def stage(self, arrays: Arrays) -> Callable[[], object]:
        call = self._call(to_tensors(arrays))
        return partial(self._built, *call.args, **call.kwargs)

    def time(self, staged: Sequence[Any], first: int, count: int, threads: int) -> float:
        with as_runtime_failure(), true_float32(threads):
            return mean_seconds(staged, first, count)

    def serve(self, tensors: dict[str, Any]) -> Tensors:
        """Empty if a tensor needs converting, which the core does with its checks."""
        for name, dtype in self._types.items():
            if tensors[name].dtype is not dtype or not tensors[name].is_cpu:
                return {}
        with torch.no_grad():
            return self._outputs(tensors)


class Eager(FlatRunner):
    """The module itself, timed as its owner calls it."""

    def _call(self, tensors: Tensors) -> Call:
        return self._flat.arguments.build(tensors)

    def _outputs(self, tensors: Tensors) -> Tensors:
        return self._flat.named(tensors)


def _torchscript(graphs: Graphs) -> Function:
    frozen: Function = jit("optimize_for_inference")(jit("freeze")(graphs.trace().eval()))
    # Its executor profiles the first calls, and then rewrites the graph.
    for _ in range(3):
        frozen(*graphs.example())
    return frozen


def _compiled(graphs: Graphs) -> Function:
    if not shutil.which(os.environ.get("CXX", "g++")):
        raise Unsupported("it needs a C++ compiler: install g++, or set CXX.")
    return torch.compile(graphs.flat)


def _save_script(graphs: Graphs, file: Path) -> None:
    with exporting():
        jit("freeze")(graphs.trace().eval()).save(str(file))


def _moved_runners(graphs: Graphs, place: Place) -> list[Runner]:
    flat = graphs.flat
    # On a processor, fp16 is there only to be compared.
    traits = place.traits(flat, usual=True, raced=place.on_gpu)
    runners: list[Runner] = [Moved(place.runner_name("torch"), flat, place, traits)]
    if not place.on_gpu or traits.obstacle:
        return runners
    # A capture would fix the branch that one input took.
    if not graphs.is_script() and graphs.is_traceable():
        name = place.runner_name("torch", "-graphs")
        runners.append(Moved(name, flat, place, place.traits(flat), Captured))
    if place.precision == "f32":

        def traced(moved: Flat) -> Function:
            if not graphs.is_traceable():
                moved = place.copy_of(graphs.trace())  # type: ignore[assignment]
            example = tuple(map(place.put, graphs.example()))
            script: Function = jit("freeze")(jit("trace")(moved, example, check_trace=False).eval())
            return script

        traits = place.traits(flat, raced=False, save=partial(_save_script, graphs))
        runners.append(Moved(place.runner_name("torchscript"), flat, place, traits, traced))
    return runners


def runners_of(graphs: Graphs) -> list[Runner]:
    eager = Eager("torch", graphs, lambda: graphs.flat.model)
    eager.traits = PROCESSOR.traits(graphs.flat, usual=True)
    script = FlatRunner("torchscript", graphs, partial(_torchscript, graphs))
    script.traits = Traits(save=partial(_save_script, graphs))
    runners: list[Runner] = [eager, script]
    if not graphs.is_script():
        compiled = FlatRunner("torch.compile", graphs, partial(_compiled, graphs))
        seconds = _COMPILE_SECONDS + _COMPILE_SECONDS_PER_STEP * graphs.steps()
        compiled.build_seconds, compiled.most_gain = round(seconds, -1), _COMPILE_GAIN
        runners += [FlatRunner("torch.export", graphs, graphs.program_module), compiled]
    return runners + [runner for place in places()[1:] for runner in _moved_runners(graphs, place)]
