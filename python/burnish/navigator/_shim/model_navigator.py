"""Importing this puts `burnish.navigator` and its modules under Navigator's names."""

import sys

import burnish.navigator as nav

# Where Navigator keeps, or kept, what is elsewhere here.
_MOVED = {
    "api": nav,
    "api.config": nav.configuration,
    "inplace.config": nav.inplace,
    "inplace.wrapper": nav.inplace,
    "jax": nav.experimental.jax,
    "package.package": nav.package,
    "runtime_analyzer": nav.configuration,
    "runtime_analyzer.strategy": nav.configuration,
}

for name, module in list(sys.modules.items()):
    if f"{name}.".startswith("burnish.navigator."):
        sys.modules[name.replace("burnish.navigator", "model_navigator", 1)] = module
for name, module in _MOVED.items():
    sys.modules[f"model_navigator.{name}"] = module
    parent, _, child = f"model_navigator.{name}".rpartition(".")
    setattr(sys.modules[parent], child, module)
