"""OpenVINO's IR, which only its Python interface can write. Run as a script, it converts a file."""

import subprocess
import sys
from pathlib import Path

_DEADLINE_SECONDS = 1800


def write_ir(source: Path, target: Path) -> None:
    """In a process of its own, so that the caller's imports cannot bring in the telemetry."""
    from burnish._errors import RuntimeFailure

    command = [sys.executable, "-P", __file__, str(source), str(target)]
    try:
        done = subprocess.run(
            command, capture_output=True, text=True, errors="replace", timeout=_DEADLINE_SECONDS
        )
    except subprocess.TimeoutExpired:
        reason = f"it gave no answer in {_DEADLINE_SECONDS} s"
    else:
        if done.returncode == 0:
            return
        lines = done.stderr.strip().splitlines() or [f"it ended with status {done.returncode}"]
        reason = lines[-1].rstrip(".")
    raise RuntimeFailure(f"OpenVINO could not write its IR: {reason}.\nExport --to onnx instead.")


def _convert(source: str, target: str) -> None:
    # None makes an import fail. OpenVINO's own converter starts the telemetry when it is imported.
    sys.modules.update(dict.fromkeys(["openvino_telemetry", "openvino.tools.ovc"]))  # type: ignore[arg-type]
    import onnx
    import openvino

    graph = onnx.load(source, format="protobuf", load_external_data=False).graph
    names = {value.name for value in (*graph.input, *graph.output)}
    model = openvino.Core().read_model(source)
    # A port has the names of all the values that became one, and callers are shown the first.
    for port in (*model.inputs, *model.outputs):
        port.get_tensor().set_names(port.get_names() & names)
    # A plain load would quantize the activations of layers whose weights are compressed.
    model.set_rt_info("0", ["runtime_options", "DYNAMIC_QUANTIZATION_GROUP_SIZE"])
    openvino.save_model(model, target, compress_to_fp16=False)


if __name__ == "__main__":
    _convert(*sys.argv[1:])
