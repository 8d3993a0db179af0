"""Navigator's formats and runners, as Burnish's runtimes."""

from collections.abc import Iterable
from enum import Enum
from typing import Any, TypeAlias, TypeVar

from burnish import _core
from burnish._errors import InputError, warn
from burnish.navigator.configuration import Format

Formats: TypeAlias = Format | str | Iterable[Format | str] | None
Runners: TypeAlias = Iterable[Any] | None
_Member = TypeVar("_Member", bound=Enum)

# The library of each built-in runtime on the processor, which also names its back end in Triton.
LIBRARIES = _core.runtime_libraries()
ONNX_RUNTIMES = tuple(LIBRARIES)
RUNNERS = {
    "torch": (Format.TORCH, "TorchCPU"),
    "torch.compile": (Format.TORCH, "TorchCompileCPU"),
    "torchscript": (Format.TORCHSCRIPT, "TorchScriptCPU"),
    "torch.export": (Format.TORCH_EXPORTEDPROGRAM, "TorchExportedProgramCPU"),
    "jax": (Format.JAX, "Jax"),
    "tensorflow": (Format.TENSORFLOW, "TensorFlowCPU"),
    **{runtime: (Format.ONNX, f"{runtime.capitalize()}CPU") for runtime in ONNX_RUNTIMES},
    "onnxruntime": (Format.ONNX, "OnnxCPU"),
    "openvino": (Format.ONNX, "OpenVINOCPU"),
}
TORCH_RUNTIMES = ("torch", "torch.compile", "torchscript", "torch.export", *ONNX_RUNTIMES)
JAX_RUNTIMES = ("jax", *ONNX_RUNTIMES)
TENSORFLOW_RUNTIMES = ("tensorflow", *ONNX_RUNTIMES)
# The runtimes that run a model as its owner has it, each named as its format's key.
SOURCES = ("torch", "jax", "tensorflow")
# Other names for a format or a runner above.
_ALIASES = {"TF_SAVEDMODEL": "TENSORFLOW", "TensorFlowSavedModelCPU": "TensorFlowCPU"}
_ALIASES |= {Format.TF_SAVEDMODEL.value: Format.TENSORFLOW.value}
# Each of Navigator's other runners has one of these in its name.
_FOREIGN = ("CUDA", "TensorRT", "TensorFlow", "Jax", "Python")

ON_THE_PROCESSOR = "Models run on the processor."


def usual_name(name: str) -> str:
    return _ALIASES.get(name, name)


def report_unused(option: str, instead: str) -> None:
    warn(f"{option} has no meaning in Burnish and is not used. {instead}")


def member(kind: type[_Member], option: str, value: object) -> _Member:
    try:
        return kind(value)
    except ValueError:
        raise InputError(
            f"{option} has {value!r}, which is no {kind.__name__}.\n"
            f"Choose from {', '.join(each.name for each in kind)}."
        ) from None


def check_device(option: str, device: object) -> None:
    name = str(device.value if isinstance(device, Enum) else device)
    if device is not None and name.partition(":")[0] != "cpu":
        report_unused(f"{option}={name!r}", ON_THE_PROCESSOR)


def runtimes_for(formats: Formats, runners: Runners, offered: tuple[str, ...]) -> list[str] | None:
    """Those of `offered` that both options allow, or None if neither narrows the choice."""
    chosen = []
    if formats:
        given = [formats] if isinstance(formats, str | Format) else formats
        names = [member(Format, "target_formats", each).name for each in given]
        named = _select("target_formats", names, {r: RUNNERS[r][0].name for r in offered})
        # As in Navigator, the source is always among the formats.
        chosen.append([r for r in offered if r in named or (named and r in SOURCES)])
    if runners:
        names = [_runner_name(each) for each in _listed(runners)]
        chosen.append(_select("runners", names, {r: RUNNERS[r][1] for r in offered}))
    if not any(chosen):
        return None
    runtimes = [r for r in offered if all(r in each for each in chosen if each)]
    if not runtimes:
        raise InputError(
            f"target_formats allows {chosen[0]} and runners allows {chosen[1]}, which leaves "
            "nothing.\nName a runner of one of the formats, or leave out one option."
        )
    return runtimes


def _listed(runners: Iterable[Any]) -> Iterable[Any]:
    return [runners] if isinstance(runners, str) else runners


def _runner_name(runner: Any) -> str:
    name = str(runner.name() if callable(getattr(runner, "name", None)) else runner)
    known = [known for _, known in RUNNERS.values()]
    if name not in known and not any(word in name for word in _FOREIGN):
        raise InputError(f"there is no runner '{name}'.\nChoose from {', '.join(known)}.")
    return name


def _select(option: str, names: list[str], offered: dict[str, str]) -> list[str]:
    names = [usual_name(name) if usual_name(name) in offered.values() else name for name in names]
    runtimes = [runtime for runtime, name in offered.items() if name in names]
    if unused := [name for name in dict.fromkeys(names) if name not in offered.values()]:
        others = ", ".join(dict.fromkeys(offered.values()))
        report_unused(
            f"{option}={', '.join(unused)}",
            "The others that you named race." if runtimes else f"These race instead: {others}.",
        )
    return runtimes
