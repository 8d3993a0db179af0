"""cost(): what a model multiplies and stores, counted from its graph."""

from __future__ import annotations

import dataclasses
import json
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from burnish import _core
from burnish._commands.common import open_source_or_package, options_for
from burnish._errors import InputError
from burnish._package.package import Package
from burnish._samples.data import StrPath
from burnish._sources.table import is_jax_function


@dataclass(frozen=True, kw_only=True)
class _Figures:
    multiplications: int
    parameters: int
    weight_bytes: int
    compute_cost: int
    compute_cost_ratio_to_bfloat16: float = field(repr=False)
    compute_cost_linear: int = field(repr=False)
    compute_cost_ratio_to_bfloat16_linear: float = field(repr=False)
    memory_cost: int
    memory_cost_ratio_to_bfloat16: float = field(repr=False)


@dataclass(frozen=True, kw_only=True)
class LayerCost(_Figures):
    """One convolution or matrix product, per sample."""

    name: str
    op: str
    left_bits: int
    """As the model has it: 32 for float32."""
    right_bits: int
    right_is_weight: bool = field(repr=False)
    activation_bytes: int = field(repr=False)
    """Alive while it runs."""


@dataclass(frozen=True, kw_only=True)
class ModelCost(_Figures):
    """A whole model, per sample."""

    peak_activation_bytes: int
    uncounted: tuple[str, ...]
    """Arithmetic that the figures leave out."""
    notes: tuple[str, ...] = field(repr=False)
    layers: tuple[LayerCost, ...] = field(repr=False)


@dataclass(frozen=True, kw_only=True)
class Cost(ModelCost):
    """`str(cost)` is the table of layers and the totals."""

    lossless: ModelCost | None = field(repr=False)
    """Of a package whose winner is another model."""
    _core: _core.Cost = field(repr=False, compare=False)

    def to_dict(self) -> dict[str, Any]:
        """What `burnish cost --json` prints."""
        report: dict[str, Any] = json.loads(self._core.report)
        return report

    def save(self, folder: StrPath) -> None:
        """Write AQT's six figures to `compute_memory_cost.json` in the folder."""
        self._core.save(folder)

    def __str__(self) -> str:
        return self._core.summary.rstrip("\n")


def _known(cls: type[_Figures], entry: Mapping[str, Any]) -> dict[str, Any]:
    return {f.name: entry[f.name] for f in dataclasses.fields(cls)}


def _model_fields(entry: Mapping[str, Any]) -> dict[str, Any]:
    return _known(ModelCost, entry) | {
        "uncounted": tuple(entry["uncounted"]),
        "notes": tuple(entry["notes"]),
        "layers": tuple(LayerCost(**_known(LayerCost, layer)) for layer in entry["layers"]),
    }


def _serialized(model: Any) -> bytes | None:
    """The HLO module proto of what is one, or holds one."""
    if isinstance(model, bytes | bytearray | memoryview):
        return bytes(model)
    if "jax" in sys.modules and isinstance(model, sys.modules["jax"].stages.Lowered):
        model = model.compiler_ir("hlo")
    if hasattr(model, "as_serialized_hlo_module_proto"):
        return bytes(model.as_serialized_hlo_module_proto())
    if type(model).__name__ in ("HloModuleProto", "HloProto"):
        return bytes(model.SerializeToString())
    return None


def _count(model: Any, example: Any, params: Any, options: dict[str, object]) -> _core.Cost:
    if (proto := _serialized(model)) is not None:
        if example is not None or params is not None:
            raise InputError("an HLO proto takes no example or params.\nLeave them out.")
        return _core.cost_of_hlo(proto, "the proto", options)
    if is_jax_function(model) and not isinstance(model, Package):
        from burnish._sources.jax.hlo import INPUTS, lower_call

        name, proto = lower_call(model, params, example)
        return _core.cost_of_hlo(proto, name, options | {"inputs": options["inputs"] or [INPUTS]})
    with open_source_or_package(model, example, params) as (source, spooled):
        return _core.cost(source, spooled, options)


def cost(
    model: object,
    example: Any = None,
    *,
    params: Any = None,
    shapes: Mapping[str, int | Sequence[int]] | None = None,
    batch: int | None = None,
    inputs: str | Sequence[str] | None = None,
    weight_bits: int | None = None,
    activation_bits: int | None = None,
    layer_bits: Mapping[str, int | tuple[int, int]] | None = None,
) -> Cost:
    """Count a model's multiplications, bits and bytes, per sample.

    Args:
        model: What `optimize` takes, a package, or an HLO module proto: its file, its bytes, or
            what `jax.jit(f).lower(...)` returns.
        example: A batch, which gives the shapes. For JAX, `jax.ShapeDtypeStruct`s will do.
        params: The weights of a JAX function, or the variables of a Flax module; shapes will do.
        shapes: In place of an example: an input's shape or a dynamic axis's size, by name.
        batch: The samples in the inputs, if their first axis does not count them.
        inputs: The arguments of HLO or StableHLO that hold samples. The others are weights.
        weight_bits: What if every layer's weights had this width?
        activation_bits: Likewise.
        layer_bits: Exceptions: a width, or those of activations and weights, for "first", "last",
            or a name in which * stands for any text.
    """
    core = _count(model, example, params, options_for("cost", locals() | {"progress": False}))
    report = json.loads(core.report)
    lossless = report["lossless"] and ModelCost(**_model_fields(report["lossless"]))
    return Cost(**_model_fields(report), lossless=lossless, _core=core)
