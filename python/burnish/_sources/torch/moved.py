"""A module on a GPU, or in a narrower type."""

import threading
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch

from burnish._base.arrays import Arrays, to_arrays
from burnish._base.framework import Lap, Runner, Traits, lap_of, mean_seconds
from burnish._sources.failures import as_runtime_failure
from burnish._sources.torch.devices import Place
from burnish._sources.torch.flat import NARROW, Flat, Tensors, to_tensors
from burnish._sources.torch.quiet import quietly

Function = Callable[..., Sequence[torch.Tensor]]

_MOST_CAPTURES = 32
_WARM_UP_CALLS = 3


class Captured:
    """Replays a CUDA graph for each set of shapes, in place of launching each kernel."""

    def __init__(self, function: Function) -> None:
        self._function = function
        self._captures: dict[object, tuple[Any, list[torch.Tensor], Sequence[torch.Tensor]]] = {}
        self._lock = threading.Lock()

    def _capture(self, inputs: list[torch.Tensor]) -> tuple[Any, Sequence[torch.Tensor]]:
        cuda: Any = torch.cuda
        # Libraries set themselves up in the first calls, which a capture forbids.
        side = cuda.Stream()
        side.wait_stream(cuda.current_stream())
        with cuda.stream(side):
            for _ in range(_WARM_UP_CALLS):
                self._function(*inputs)
        cuda.current_stream().wait_stream(side)
        graph = cuda.CUDAGraph()
        with cuda.graph(graph):
            return graph, self._function(*inputs)

    def __call__(self, *tensors: torch.Tensor) -> list[torch.Tensor]:
        shapes = tuple(tensor.shape for tensor in tensors)
        with self._lock:
            if shapes not in self._captures:
                if len(self._captures) == _MOST_CAPTURES:
                    del self._captures[next(iter(self._captures))]
                inputs = [tensor.clone() for tensor in tensors]
                graph, outputs = self._capture(inputs)
                self._captures[shapes] = graph, inputs, outputs
            graph, inputs, outputs = self._captures[shapes]
            for kept, tensor in zip(inputs, tensors, strict=True):
                kept.copy_(tensor)
            graph.replay()
            return [output.clone() for output in outputs]


class Moved(Runner):
    """`wrap` makes the function to call from the moved module. Times include the copies."""

    version = str(torch.__version__)

    def __init__(
        self,
        name: str,
        flat: Flat,
        place: Place,
        traits: Traits,
        wrap: Callable[[Flat], Function] = lambda flat: flat,
    ) -> None:
        self.name = name
        self.traits = traits
        self._flat = flat
        self._place = place
        self._wrap = wrap
        self._built: Any = None
        self._peak = 0

    def build(self, threads: int) -> None:
        if self._built is None:
            with as_runtime_failure(), quietly(), self._place.running(threads):
                moved = self._flat.with_model(self._place.copy_of(self._flat.model))
                self._built = self._wrap(moved)

    def _call(self, inputs: Sequence[torch.Tensor]) -> Tensors:
        return dict(zip(self._flat.output_names, self._built(*inputs), strict=True))

    def _put(self, arrays: dict[str, Any]) -> list[torch.Tensor]:
        return [self._place.put(arrays[name]) for name in self._flat.input_names]

    def _round_trip(self, tensors: dict[str, Any]) -> Tensors:
        """The outputs go to the device of the inputs."""
        device = next(iter(tensors.values())).device
        return {
            name: output.to(device, torch.float32 if output.dtype in NARROW else None)
            for name, output in self._call(self._put(tensors)).items()
        }

    def stage(self, arrays: Arrays) -> Callable[[], Tensors]:
        return partial(self._round_trip, to_tensors(arrays))

    def run(self, arrays: Arrays, threads: int | None) -> Arrays:
        with as_runtime_failure(), self._place.running(threads):
            return to_arrays(self._call(self._put(arrays)))

    def time(self, staged: Sequence[Any], first: int, count: int, threads: int) -> float:
        with as_runtime_failure(), self._place.running(threads):
            return mean_seconds(staged, first, count)

    def lap(self, arrays: Arrays, threads: int) -> Lap:
        with as_runtime_failure(), self._place.running(threads), self._place.weighing() as peak:
            lap = lap_of(self.stage(arrays))
            self._peak = max(self._peak, peak())
            return lap

    def device_memory(self) -> int:
        return self._peak and self._peak + self.traits.weight_bytes

    def serve(self, tensors: dict[str, Any]) -> Tensors:
        """Tensors that are on the GPU stay there."""
        with self._place.running(None):
            return self._round_trip(tensors)
