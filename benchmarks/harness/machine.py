"""The processor and the libraries that a figure was measured with."""

import hashlib
import os
import platform
import sys
from dataclasses import dataclass
from functools import cache
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path

import psutil

from benchmarks.harness.isolation import StepFailed

BURNISH_COMMAND = Path(sys.executable).with_name("burnish")
RUNTIMES = ("onnxruntime", "openvino", "nncf")
PACKAGES = (*RUNTIMES, "onnx", "torch", "timm", "transformers", "jax", "flax")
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
        return [self.processor, self.features, [self.versions.get(name) for name in RUNTIMES]]

    def __str__(self) -> str:
        versions = ", ".join(f"{name} {version}" for name, version in self.versions.items())
        return (
            f"{self.processor} ({', '.join(self.features)}), {self.cores} cores,"
            f" {self.memory_bytes / 1e9:.0f} GB. {versions}."
        )


@cache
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


def burnish_key(**more: object) -> dict[str, object]:
    """For the record of something that Burnish made."""
    # RECORD has the hash of every installed file, so it tells two builds of one version apart.
    record = metadata.distribution("burnish").read_text("RECORD") or ""
    build = hashlib.sha256(record.encode()).hexdigest()
    return {"machine": describe_machine().identity(), "build": build, **more}


def check_installation(*packages: str) -> None:
    if sys.platform != "linux":
        raise StepFailed("the benchmarks read /proc.\nRun them on Linux.")
    if find_spec("openvino_telemetry"):
        raise StepFailed(
            "openvino-telemetry is installed, and OpenVINO and NNCF would send usage data through"
            f" it.\nRemove it: uv pip uninstall --python {sys.executable} openvino-telemetry"
        )
    if not BURNISH_COMMAND.exists():
        raise StepFailed(f"{BURNISH_COMMAND} does not exist.\nInstall Burnish: pip install .")
    if missing := ", ".join(name for name in packages if not find_spec(name)):
        raise StepFailed(f"{missing} not installed.\npip install -r benchmarks/requirements.txt")
