"""Notices, cheaply enough for every call, that a module is no longer what it was."""

import contextlib
from typing import Any

import torch

from burnish._inspection.user_code import package_of
from burnish._sources.torch.code import settings_of

Hooks = list[tuple[str, dict[int, Any]]]

# Their hooks compute weights or outputs, and so are in the export.
_COMPUTING = {"accelerate", "torch", "transformers"}
_SAMPLED_VALUES = 64


def _arm(tensor: torch.Tensor) -> None:
    """Makes its memory copy-on-write, which any write ends, even one through `data`.

    Nothing is ever copied, since the clone that shared the memory is gone at once.
    """
    with contextlib.suppress(RuntimeError):  # The memory is not PyTorch's own.
        torch._lazy_clone(tensor.detach())


def _mark(tensor: Any) -> object:
    if tensor is None or tensor.layout is not torch.strided or tensor.is_meta:
        return id(tensor)
    version = tensor.is_inference() or tensor._version
    if torch._C._is_cow_tensor(tensor):
        return id(tensor), version
    flat = tensor.detach().reshape(-1)
    return id(tensor), version, repr(flat[:: len(flat) // _SAMPLED_VALUES + 1].tolist())


def layer_hooks(module: torch.nn.Module) -> Hooks:
    """The tables of the layers inside it."""
    inner = [(name, layer) for name, layer in module.named_modules() if name]
    return [(n, hooks) for n, m in inner for hooks in (m._forward_pre_hooks, m._forward_hooks)]


def hooked_layer(tables: Hooks) -> str:
    """The name of a layer with a hook that a package would not run."""
    for name, hooks in tables:
        if hooks and any(package_of(hook) not in _COMPUTING for hook in hooks.values()):
            return name
    return ""


class Marks:
    """Of its tensors, its layers, their code, and the settings that `method` reads."""

    def __init__(self, module: torch.nn.Module, method: str) -> None:
        self._layers = layers = list(module.modules())
        self._tensors = [held for m in layers for held in (m._parameters, m._buffers) if held]
        self._children = [m._modules for m in layers if m._modules]
        self._settings = settings_of(module, method)
        self._kinds = [(kind, "forward") for kind in {type(m) for m in layers}]
        self._kinds.append((type(module), method))
        self.hooks = layer_hooks(module)
        for tensor in (tensor for held in self._tensors for tensor in held.values()):
            if tensor is not None and tensor.layout is torch.strided:
                _arm(tensor)
        self._then = self._now()

    def _now(self) -> list[object]:
        return [
            [id(child) for held in self._children for child in held.values()],
            [_mark(tensor) for held in self._tensors for tensor in held.values()],
            [repr(table.get(name)) for table, name in self._settings],
            [id(vars(kind).get(name)) for kind, name in self._kinds],
            [id(vars(layer).get("forward")) for layer in self._layers],
        ]

    def touched(self) -> bool:
        return self._now() != self._then

    def is_training(self) -> bool:
        return any(layer.training for layer in self._layers)
