"""The processor and the libraries that a figure was measured with."""

import os
import platform
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

import psutil

PACKAGES = ("burnish", "onnxruntime", "openvino", "nncf", "onnx", "torch", "timm", "transformers")
# The instruction sets that decide which number format wins, on x86 and on Arm.
FEATURES = (
    *("avx2", "avx512f", "avx_vnni", "avx512_vnni", "avx512_bf16", "amx_int8", "amx_bf16"),
    *("asimddp", "i8mm", "bf16"),
)


@dataclass(frozen=True)
class Machine:
    processor: str
    features: list[str]
    cores: int
    memory_bytes: int
    versions: dict[str, str]

    def identity(self) -> list[object]:
        """What a peer's outputs depend on: int8 kernels differ by processor and by version."""
        runtimes = [self.versions.get(name) for name in ("onnxruntime", "openvino", "nncf")]
        return [self.processor, self.features, runtimes]


def describe_machine() -> Machine:
    lines = (line.partition(":") for line in Path("/proc/cpuinfo").read_text().splitlines())
    cpu = {key.strip(): value.strip() for key, _, value in lines}
    flags = cpu.get("flags", cpu.get("Features", "")).split()
    installed = {package.name.lower(): package.version for package in metadata.distributions()}
    return Machine(
        processor=cpu.get("model name", platform.machine()),
        features=[feature for feature in FEATURES if feature in flags],
        cores=len(os.sched_getaffinity(0)),
        memory_bytes=psutil.virtual_memory().total,
        versions={"Python": platform.python_version()}
        | {name: installed[name] for name in PACKAGES if name in installed},
    )
