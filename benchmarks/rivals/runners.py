"""Each runtime as a function from one call's inputs to its only output.

A runtime is imported only in the process that runs it.
"""

from pathlib import Path
from typing import Any

import burnish
from benchmarks.harness.timing import Arrays, Runner

STOCK_RUNTIMES = ("onnxruntime", "openvino")
# By input name. A size that varies between calls is -1.
Shapes = dict[str, list[int]]


def shapes_of(feeds: list[Arrays]) -> Shapes:
    shapes = {}
    for name in feeds[0]:
        axes = zip(*(feed[name].shape for feed in feeds), strict=True)
        shapes[name] = [sizes[0] if len(set(sizes)) == 1 else -1 for sizes in axes]
    return shapes


def open_onnxruntime(path: Path, shapes: Shapes, threads: int) -> Runner:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    return lambda feed: session.run(None, feed)[0]


def read_openvino(path: Path, shapes: Shapes) -> Any:
    """An OpenVINO model with every size fixed that can be, which is how it runs fastest."""
    import openvino

    model = openvino.Core().read_model(path)
    model.reshape(shapes)
    return model


def open_openvino(path: Path, shapes: Shapes, threads: int, precision: str | None = None) -> Runner:
    """Without `precision`, float layers run as OpenVINO sees fit: in bf16 where there is bf16."""
    import openvino

    core = openvino.Core()
    model = read_openvino(path, shapes)
    config: dict[str, Any] = {"PERFORMANCE_HINT": "LATENCY", "INFERENCE_NUM_THREADS": threads}
    if precision:
        config["INFERENCE_PRECISION_HINT"] = precision
    compiled = core.compile_model(model, "CPU", config)
    if compiled.get_property("INFERENCE_NUM_THREADS") < threads:
        # The latency hint stops at one thread a core, which would leave it fewer than the others.
        compiled = core.compile_model(model, "CPU", config | {"ENABLE_HYPER_THREADING": True})
    request = compiled.create_infer_request()
    return lambda feed: request.infer(feed, share_inputs=True)[0]


def open_package(path: Path) -> Runner:
    """The package carries the thread count that it was optimized for."""
    package = burnish.load(path)
    (output,) = package.outputs
    return lambda feed: package.run(feed)[output.name]
