"""Find the fastest version of a model that still gives the right answers on this machine."""

from burnish import _core
from burnish._calls import Call
from burnish._data import DataOptions
from burnish._errors import (
    BurnishWarning,
    Error,
    InputError,
    InternalError,
    RuntimeFailure,
    UnseenCall,
    Unsupported,
)
from burnish._optimize import Verification, optimize, verify
from burnish._package import Package, TensorInfo, load
from burnish._parts import Parts, wrap
from burnish._profile import Profile, profile

__version__: str = _core.VERSION

__all__ = [
    "BurnishWarning",
    "Call",
    "DataOptions",
    "Error",
    "InputError",
    "InternalError",
    "Package",
    "Parts",
    "Profile",
    "RuntimeFailure",
    "TensorInfo",
    "UnseenCall",
    "Unsupported",
    "Verification",
    "load",
    "optimize",
    "profile",
    "verify",
    "wrap",
]

# Tracebacks and pickles then name the promised module, not a private one.
for _name in __all__:
    globals()[_name].__module__ = __name__
del _name
