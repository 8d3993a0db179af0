"""transformers draws at random the weights that a checkpoint lacks. No answer may use those."""

import inspect
import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import torch

from burnish._errors import InputError
from burnish._hub.stores import Store
from burnish._sources.torch.flat import tensors_within

_PROBE_IMAGE = 224
_PROBE_SOUND = 16_000


def _refusal(store: Store, fault: str, names: Iterable[str]) -> InputError:
    first, *others = sorted(names)
    listed = f"'{first}'" + (f" and {len(others)} more" if others else "")
    return InputError(
        f"the checkpoint of {store.name} {fault} {listed}, which would be random.\nCorrect "
        "'architectures' and the sizes in config.json, or save the model again."
    )


def load(kind: Any, store: Store, **options: Any) -> tuple[Any, set[str]]:
    """The model in float32, and the names of the weights that were not in the checkpoint."""
    module, report = kind.from_pretrained(
        store.location,
        dtype=torch.float32,
        output_loading_info=True,
        ignore_mismatched_sizes=True,
        **store.loading(),
        **options,
    )
    if mismatched := report["mismatched_keys"]:
        raise _refusal(store, "has another shape for", (name for name, *_ in mismatched))
    return module, set(report["missing_keys"])


@torch.no_grad()
def require_unused(store: Store, module: Any, missing: set[str], call: Callable[[], Any]) -> None:
    """Some weights serve only in training. A NaN in them shows whether the call reads them."""
    state = module.state_dict()
    drawn = {name: state[name] for name in missing if state[name].is_floating_point()}
    if not drawn:
        return
    for tensor in drawn.values():
        tensor.fill_(math.nan)
    try:
        outputs = list(tensors_within(call()))
    except Exception as error:  # A model's own code may raise anything.
        raise _refusal(store, "lacks", drawn) from error
    if not outputs or any(output.isnan().any() for output in outputs):
        raise _refusal(store, "lacks", drawn)
    for tensor in drawn.values():
        tensor.zero_()


def _probe(module: Any) -> Mapping[str, Any]:
    if module.main_input_name == "pixel_values":
        size = getattr(module.config, "image_size", _PROBE_IMAGE)
        sides = (size, size) if isinstance(size, int) else size
        return {"pixel_values": torch.ones(1, getattr(module.config, "num_channels", 3), *sides)}
    if module.main_input_name == "input_values":
        return {"input_values": torch.arange(_PROBE_SOUND).sin()[None]}
    inputs: Mapping[str, Any] = module.dummy_inputs
    return inputs


def load_whole(kind: Any, store: Store) -> Any:
    module, missing = load(kind, store)
    # A bare encoder's config does not say that it was built without its pooler.
    is_optional = "add_pooling_layer" in inspect.signature(type(module)).parameters
    if is_optional and any(name.startswith("pooler.") for name in missing):
        module, missing = load(type(module), store, add_pooling_layer=False)
    require_unused(store, module, missing, lambda: module(**_probe(module)))
    return module
