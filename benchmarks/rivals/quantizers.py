"""The peers' quantizers. Each writes a model to `target` and returns the seconds that it took.

Importing the tool and reading the samples are not counted.
"""

import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

from benchmarks.harness.timing import Arrays, Runner
from benchmarks.rivals.runners import (
    Shapes,
    open_onnxruntime,
    open_openvino,
    read_openvino,
    shapes_of,
)

ORT_DEFAULTS = "ONNX Runtime int8, defaults"
ORT_HAND_SET = "ONNX Runtime int8, hand-set"
NNCF = "NNCF on OpenVINO"


@dataclass(frozen=True)
class Task:
    source: Path
    calibration: list[Arrays]
    transformer: bool


@dataclass(frozen=True)
class Quantizer:
    quantize: Callable[[Task, Path], float]
    open: Callable[[Path, Shapes, int], Runner]
    file_name: str


class CalibrationReader:
    def __init__(self, feeds: list[Arrays]) -> None:
        self._feeds = iter(feeds)

    def get_next(self) -> Arrays | None:
        return next(self._feeds, None)


def quantize_ort_defaults(task: Task, target: Path) -> float:
    from onnxruntime.quantization import quantize_static

    start = time.perf_counter()
    quantize_static(task.source, target, CalibrationReader(task.calibration))
    return time.perf_counter() - start


def quantize_ort_hand_set(task: Task, target: Path) -> float:
    from onnxruntime import quantization

    # Pre-processing would import this on the clock, and PyTorch with it.
    import_module("onnxruntime.tools.symbolic_shape_infer")

    # 7-bit weights, because without VNNI the products are summed in 16 bits and saturate.
    weights = {
        "weight_type": quantization.QuantType.QInt8,
        "per_channel": True,
        "reduce_range": True,
    }
    start = time.perf_counter()
    with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
        prepared = Path(scratch) / "prepared.onnx"
        # Its symbolic shape inference gives up on a transformer with a dynamic sequence, and
        # dynamic quantization needs no shapes.
        quantization.quant_pre_process(task.source, prepared, skip_symbolic_shape=task.transformer)
        if task.transformer:
            # Matrix products only: a dynamic int8 convolution is slower than a float one.
            quantization.quantize_dynamic(
                prepared, target, op_types_to_quantize=["MatMul"], **weights
            )
        else:
            quantization.quantize_static(
                prepared,
                target,
                CalibrationReader(task.calibration),
                activation_type=quantization.QuantType.QUInt8,
                **weights,
            )
    return time.perf_counter() - start


def quantize_nncf(task: Task, target: Path) -> float:
    import nncf
    import openvino

    start = time.perf_counter()
    quantized = nncf.quantize(
        read_openvino(task.source, shapes_of(task.calibration)),
        nncf.Dataset(task.calibration),
        subset_size=len(task.calibration),
        model_type=nncf.ModelType.TRANSFORMER if task.transformer else None,
    )
    openvino.save_model(quantized, target, compress_to_fp16=False)
    return time.perf_counter() - start


QUANTIZERS = {
    ORT_DEFAULTS: Quantizer(quantize_ort_defaults, open_onnxruntime, "ort_defaults.onnx"),
    ORT_HAND_SET: Quantizer(quantize_ort_hand_set, open_onnxruntime, "ort_hand_set.onnx"),
    NNCF: Quantizer(quantize_nncf, open_openvino, "nncf.xml"),
}
