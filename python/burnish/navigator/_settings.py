"""Navigator's options, as Burnish's. They are read before any long step."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from burnish._commands.optimize import PerBatch
from burnish._errors import InputError
from burnish._samples.data import StrPath
from burnish.navigator._names import (
    ON_THE_PROCESSOR,
    Formats,
    Runners,
    check_device,
    report_unused,
    runtimes_for,
)
from burnish.navigator.configuration import (
    CustomConfig,
    DeviceKind,
    OnnxConfig,
    OptimizationProfile,
    TensorRTConfig,
    VerifyFunction,
)

# Fields of a custom config that ask for what happens anyway.
_ALWAYS = {"autocast": False, "inference_mode": True, "device": "cpu", "export_device": "cpu"}
_FOR_LOSSY = "Pass max_drop= to let a lower precision win where it keeps the answers."


@dataclass
class OptimizeConfig:
    """The options of the optimize calls, in the order that those take them."""

    sample_count: int = 100
    batching: bool = True
    input_names: Sequence[str] | None = None
    output_names: Sequence[str] | None = None
    target_formats: Formats = None
    target_device: DeviceKind | str | None = None
    runners: Runners = None
    optimization_profile: OptimizationProfile | None = None
    workspace: StrPath | None = None
    verbose: bool = False
    debug: bool = False
    verify_func: VerifyFunction | None = None
    custom_configs: Iterable[CustomConfig] | None = None
    model_precision: str | None = None


@dataclass
class Settings:
    runtimes: list[str] | None = None
    verify_func: VerifyFunction | None = None
    verbose: bool = False
    batch: int | None = None
    max_batch: int | None = None
    opset: int | None = None
    dynamic_axes: dict[str, list[int]] = field(default_factory=dict)
    extra: dict[str, Any] = field(default_factory=dict)
    """Options of `burnish.optimize`, which go before those above."""

    def options(self, usual_batch: int | None) -> dict[str, Any]:
        """For `burnish.optimize`. `usual_batch` is None if calls have no batch."""
        batch = usual_batch and (self.batch or min(usual_batch, self.max_batch or usual_batch))
        options = {
            "runtimes": self.runtimes,
            "verify": None if self.verify_func is None else PerBatch(self.verify_func),
            "progress": self.verbose or None,
            "batch": batch,
            "device": "cpu",
        }
        return options | self.extra


def read_settings(
    offered: tuple[str, ...], config: OptimizeConfig, extra: dict[str, Any]
) -> Settings:
    """`offered` are the runtimes that can run the model."""
    runtimes = runtimes_for(config.target_formats, config.runners, offered)
    settings = Settings(
        runtimes, config.verify_func, bool(config.verbose or config.debug), extra=extra
    )
    check_device("target_device", config.target_device)
    check_workspace(config.workspace)
    check_precision("model_precision", config.model_precision)
    if config.optimization_profile is not None:
        _read_profile(config.optimization_profile, config.batching, settings)
    for custom in config.custom_configs or ():
        _read_config(custom, offered, settings)
    return settings


def check_workspace(workspace: object) -> None:
    if workspace is not None:
        report_unused("workspace", f"{workspace} is left as it is; work files go to TMPDIR.")


def check_precision(option: str, precision: object) -> None:
    if getattr(precision, "value", precision) not in (None, "fp32"):
        report_unused(f"{option}={precision}", _FOR_LOSSY)


def check_batch_sizes(sizes: Sequence[int | None] | None, largest: int | None) -> list[int]:
    """The distinct sizes, ascending."""
    given = sorted({size for size in sizes or () if size is not None})
    if min([*given, 1 if largest is None else largest]) < 1:
        raise InputError(
            f"batch_sizes is {sizes} and max_batch_size is {largest}.\nGive sizes of 1 or more."
        )
    if given and largest is not None and given[-1] > largest:
        raise InputError(
            f"batch_sizes has {given[-1]}, but max_batch_size is {largest}.\nGive only one of them."
        )
    return given


def _read_profile(profile: OptimizationProfile, batching: bool, settings: Settings) -> None:
    given = {name: value for name, value in vars(profile).items() if value is not None}
    if batching:
        settings.max_batch = given.pop("max_batch_size", None)
        sizes = check_batch_sizes(given.pop("batch_sizes", None), settings.max_batch)
        settings.batch = sizes.pop() if sizes else None
        if sizes:
            report_unused(
                f"OptimizationProfile.batch_sizes={sizes}",
                f"Candidates race at the largest size, {settings.batch}; "
                "nav.package.profile times others.",
            )
    if given:
        report_unused(
            f"OptimizationProfile({', '.join(given)})",
            "Candidates race in interleaved bursts, on calls from the dataloader.",
        )


def _read_config(config: CustomConfig, offered: tuple[str, ...], settings: Settings) -> None:
    if not isinstance(config, CustomConfig):
        raise InputError(
            f"custom_configs has an item of type {type(config).__name__}.\n"
            "Give configurations such as nav.OnnxConfig(opset=18)."
        )
    given = {
        name: value
        for name, value in vars(config).items()
        if value is not None and not (name in _ALWAYS and value == _ALWAYS[name])
    }
    axes: list[tuple[str, Iterable[int]]] = []
    exports = "torch" in offered or "jax" in offered
    if "torch" in offered and isinstance(config, OnnxConfig):
        settings.opset = given.pop("opset", settings.opset)
    if exports and isinstance(config, OnnxConfig):
        axes.extend(given.pop("dynamic_axes", {}).items())
    if exports and isinstance(config, TensorRTConfig):
        for profile in [*given.pop("trt_profiles", ()), given.pop("trt_profile", {})]:
            for name, shapes in profile.items():
                ends = enumerate(zip(shapes.min, shapes.max, strict=False))
                axes.append((name, [axis for axis, (low, high) in ends if low != high]))
    for name, more in axes:
        settings.dynamic_axes[name] = sorted({*settings.dynamic_axes.get(name, ()), *more})

    subject = f"{type(config).__name__}({', '.join(given)})"
    if isinstance(config, TensorRTConfig):
        if given or not axes:
            report_unused(subject, f"{ON_THE_PROCESSOR} {_FOR_LOSSY}")
    elif given:
        report_unused(subject, "Burnish chooses how each candidate is built.")
