"""Navigator's enums, configurations and strategies. They only hold what the caller gave."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

Sample: TypeAlias = dict[str, NDArray[Any]]
SizedDataLoader: TypeAlias = Iterable[Any]
VerifyFunction: TypeAlias = Callable[[Iterable[Sample], Iterable[Sample]], bool | np.bool_]


class Format(Enum):
    PYTHON = "python"
    TORCH = "torch"
    TORCHSCRIPT = "torchscript"
    TORCH_EXPORTEDPROGRAM = "torch-exportedprogram"
    TORCH_TRT = "torch-trt"
    ONNX = "onnx"
    TENSORRT = "trt"
    TENSORFLOW = "tensorflow"
    TF_SAVEDMODEL = "tf-savedmodel"
    TF_TRT = "tf-trt"
    JAX = "jax"


class DeviceKind(Enum):
    CPU = "cpu"
    CUDA = "cuda"


class TensorType(Enum):
    NUMPY = "numpy"
    TORCH = "torch"
    TENSORFLOW = "tensorflow"
    JAX = "jax"


class JitType(Enum):
    SCRIPT = "script"
    TRACE = "trace"


class TensorRTPrecision(Enum):
    FP32 = "fp32"
    FP16 = "fp16"
    BF16 = "bf16"
    FP8 = "fp8"
    INT8 = "int8"
    NVFP4 = "nvfp4"


class TensorRTPrecisionMode(Enum):
    HIERARCHY = "hierarchy"
    SINGLE = "single"
    MIXED = "mixed"


class TensorRTCompatibilityLevel(Enum):
    AMPERE_PLUS = "ampere_plus"


@dataclass
class OptimizationProfile:
    """The batch size to time. The fields from `window_size` on have no meaning here."""

    max_batch_size: int | None = None
    batch_sizes: Sequence[int | None] | None = None
    window_size: int | None = None
    stability_percentage: float | None = None
    stabilization_windows: int | None = None
    min_trials: int | None = None
    max_trials: int | None = None
    throughput_cutoff_threshold: float | None = None
    throughput_backoff_limit: int | None = None
    dataloader: SizedDataLoader | None = None


class ShapeTuple(NamedTuple):
    min: Sequence[int]
    opt: Sequence[int]
    max: Sequence[int]


class TensorRTProfile(dict[str, ShapeTuple]):
    """Ranges of shapes by input. An axis whose ends differ is exported as dynamic."""

    def add(self, name: str, min: Sequence[int], opt: Sequence[int], max: Sequence[int]) -> Self:
        self[name] = ShapeTuple(min, opt, max)
        return self


class CustomConfig:
    """Takes any of Navigator's fields. Those that have no meaning here are reported when used."""

    def __init__(self, **fields: Any) -> None:
        vars(self).update(fields)

    def __repr__(self) -> str:
        given = (f"{name}={value!r}" for name, value in vars(self).items() if value is not None)
        return f"{type(self).__name__}({', '.join(given)})"


class TorchConfig(CustomConfig):
    pass


class TorchScriptConfig(CustomConfig):
    pass


class TorchExportConfig(CustomConfig):
    pass


class OnnxConfig(CustomConfig):
    def __init__(
        self,
        opset: int | None = None,
        dynamic_axes: Mapping[str, Iterable[int]] | None = None,
        **fields: Any,
    ) -> None:
        super().__init__(opset=opset, dynamic_axes=dynamic_axes, **fields)


class TensorRTConfig(CustomConfig):
    def __init__(
        self,
        precision: TensorRTPrecision | str | Sequence[TensorRTPrecision | str] | None = None,
        trt_profiles: Sequence[TensorRTProfile] | None = None,
        **fields: Any,
    ) -> None:
        super().__init__(precision=precision, trt_profiles=trt_profiles, **fields)


class TorchTensorRTConfig(TensorRTConfig):
    pass


class TensorFlowTensorRTConfig(TensorRTConfig):
    pass


class TensorFlowConfig(CustomConfig):
    def __init__(self, jit_compile: Sequence[bool | None] | None = None, **fields: Any) -> None:
        super().__init__(jit_compile=jit_compile, **fields)


@dataclass(frozen=True)
class RuntimeSearchStrategy:
    """Candidates race at one batch size, where the least latency is the most throughput."""


class MinLatencyStrategy(RuntimeSearchStrategy):
    pass


class MaxThroughputStrategy(RuntimeSearchStrategy):
    pass


class MaxThroughputAndMinLatencyStrategy(RuntimeSearchStrategy):
    pass


@dataclass(frozen=True)
class MaxThroughputWithLatencyBudgetStrategy(RuntimeSearchStrategy):
    latency_budget: float
    """Milliseconds for one call, at the batch size that was timed."""


@dataclass(frozen=True)
class SelectedRuntimeStrategy(RuntimeSearchStrategy):
    model_key: str
    runner_name: str
