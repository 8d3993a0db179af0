"""The devices and float types that PyTorch can run a module in."""

import contextlib
import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from burnish._base.framework import Traits
from burnish._sources.torch import weights
from burnish._sources.torch.flat import true_float32

_TYPES = {"f16": torch.float16, "bf16": torch.bfloat16}
_SUFFIXES = {"f32": "", "f16": "-fp16", "bf16": "-bf16"}


@dataclass(frozen=True)
class Place:
    device: str = "cpu"
    precision: str = "f32"

    @property
    def on_gpu(self) -> bool:
        return self.device == "cuda"

    def runner_name(self, kind: str, way: str = "") -> str:
        """Such as "torch-cuda-graphs-fp16"."""
        return f"{kind}{'-cuda' * self.on_gpu}{way}{_SUFFIXES[self.precision]}"

    def traits(self, module: torch.nn.Module, **others: Any) -> Traits:
        size = sum(
            t.numel()
            * (2 if self.precision != "f32" and t.is_floating_point() else t.element_size())
            for t in itertools.chain(module.parameters(), module.buffers())
        )
        obstacle = "" if not self.on_gpu or torch.cuda.is_available() else _why_no_gpu()
        return Traits(self.precision, self.on_gpu, obstacle=obstacle, weight_bytes=size, **others)

    def copy_of(self, module: torch.nn.Module) -> torch.nn.Module:
        return weights.copy_of(module).to(self.device, _TYPES.get(self.precision))

    def put(self, value: Any) -> torch.Tensor:
        """An array is copied, since a module may write into its arguments."""
        tensor = value if isinstance(value, torch.Tensor) else torch.from_numpy(np.array(value))
        narrow = _TYPES.get(self.precision) if tensor.is_floating_point() else None
        return tensor.to(self.device, narrow)

    def wait(self) -> None:
        if self.on_gpu:
            torch.cuda.synchronize()

    def running(self, threads: int | None) -> contextlib.AbstractContextManager[None]:
        return true_float32(threads, self.on_gpu)

    @contextlib.contextmanager
    def weighing(self) -> Iterator[Callable[[], int]]:
        """Gives a function for the most bytes that have been added on the GPU since."""
        if not self.on_gpu:
            yield lambda: 0
            return
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        yield lambda: torch.cuda.max_memory_allocated() - before


PROCESSOR = Place()


def _why_no_gpu() -> str:
    if not torch.version.cuda:
        return "this PyTorch is built without CUDA.\nInstall one that has it."
    return "PyTorch finds no GPU.\nCheck `nvidia-smi` and CUDA_VISIBLE_DEVICES."


def places() -> list[Place]:
    """The processor first. Without a GPU, one place stands for it, and says why it cannot run."""
    found = [PROCESSOR, Place("cpu", "f16"), Place("cuda")]
    if torch.cuda.is_available():
        found.append(Place("cuda", "f16"))
        if torch.cuda.get_device_capability() >= (8, 0):
            found.append(Place("cuda", "bf16"))
    return found
