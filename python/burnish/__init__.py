"""Find the fastest version of a model that still gives the right answers on this machine."""

import importlib
from typing import TYPE_CHECKING

from burnish import _core
from burnish._errors import (
    BurnishWarning,
    Error,
    InputError,
    InternalError,
    RuntimeFailure,
    UnseenCall,
    Unsupported,
)

if TYPE_CHECKING:
    from burnish._base.calls import Call
    from burnish._base.tensor_info import TensorInfo
    from burnish._commands.bench import Bench, bench
    from burnish._commands.cost import Cost, LayerCost, ModelCost, cost
    from burnish._commands.cost_aqt import (
        estimate_compute_cost,
        estimate_memory_cost,
        load_hlo_proto_from_model,
    )
    from burnish._commands.export import Exported, export
    from burnish._commands.optimize import Verification, optimize, verify
    from burnish._commands.profile import Profile, profile
    from burnish._commands.technique import Changed, prune, quantize
    from burnish._package.package import Package, load, merge
    from burnish._pipeline.parts import Parts, wrap
    from burnish._samples.data import DataOptions

__version__: str = _core.VERSION

__all__ = [
    "Bench",
    "BurnishWarning",
    "Call",
    "Changed",
    "Cost",
    "DataOptions",
    "Error",
    "Exported",
    "InputError",
    "InternalError",
    "LayerCost",
    "ModelCost",
    "Package",
    "Parts",
    "Profile",
    "RuntimeFailure",
    "TensorInfo",
    "UnseenCall",
    "Unsupported",
    "Verification",
    "bench",
    "cost",
    "estimate_compute_cost",
    "estimate_memory_cost",
    "export",
    "load",
    "load_hlo_proto_from_model",
    "merge",
    "optimize",
    "profile",
    "prune",
    "quantize",
    "verify",
    "wrap",
]

# A program that only serves a package imports no more than these.
_TO_SERVE = ["_base.calls", "_base.tensor_info", "_samples.data", "_package.package"]
_OTHERS = [
    "_commands.bench",
    "_commands.cost",
    "_commands.cost_aqt",
    "_commands.export",
    "_commands.optimize",
    "_commands.profile",
    "_commands.technique",
    "_pipeline.parts",
]


def _promise(module: str) -> None:
    found = vars(importlib.import_module(f"{__name__}.{module}"))
    for name in found.keys() & __all__:
        globals()[name] = found[name]
        # Tracebacks and pickles then name the promised module, not a private one.
        found[name].__module__ = __name__


_promise("_errors")

if not TYPE_CHECKING:
    # The rest needs NumPy, whose import takes longer than many a command.
    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        for module in _TO_SERVE if name in ("load", "Package") else _TO_SERVE + _OTHERS:
            _promise(module)
        return globals()[name]

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
