"""A module's weights: a private copy to work on, and their fingerprint."""

import copy
import hashlib
import itertools
import types
from typing import Any

import torch

from burnish._sources.torch.flat import NARROW


def _state(module: torch.nn.Module) -> list[tuple[str, torch.Tensor]]:
    return list(itertools.chain(module.named_parameters(), module.named_buffers()))


def unwrapped(module: torch.nn.Module) -> torch.nn.Module:
    """Without what torch.compile and DataParallel put around it."""
    if isinstance(module, torch.nn.DataParallel | torch.nn.parallel.DistributedDataParallel):
        return unwrapped(module.module)
    inner = module._modules.get("_orig_mod") if hasattr(module._modules, "get") else None
    return module if inner is None else unwrapped(inner)


def fingerprint(module: torch.nn.Module) -> str:
    digest = hashlib.sha256()
    for name, tensor in _state(unwrapped(module)):
        digest.update(f"{name} {tensor.dtype} {list(tensor.shape)}".encode())
        plain = tensor.dequantize() if tensor.is_quantized else tensor.detach().to_dense()
        digest.update(plain.cpu().contiguous().reshape(-1).view(torch.uint8).numpy().data)
    return digest.hexdigest()[:32]


def _copy_structure(module: torch.nn.Module, copies: dict[int, Any]) -> torch.nn.Module:
    """For a module that holds something that cannot be copied, such as a lock: that is shared."""
    if id(module) not in copies:
        twin = copies[id(module)] = object.__new__(type(module))
        for key, value in vars(module).items():
            vars(twin)[key] = copy.copy(value) if isinstance(value, dict | list | set) else value
        for table in (twin._parameters, twin._buffers):
            table.update({key: copies.get(id(tensor)) for key, tensor in table.items()})
        for key, child in module._modules.items():
            twin._modules[key] = None if child is None else _copy_structure(child, copies)
    result: torch.nn.Module = copies[id(module)]
    return result


def _rebound(value: Any, copies: dict[int, Any]) -> Any:
    """A copy shares its functions, so `lambda x: self.norm(x)` would still run the original."""
    if isinstance(value, types.MethodType) and id(value.__self__) in copies:
        return types.MethodType(value.__func__, copies[id(value.__self__)])
    if not isinstance(value, types.FunctionType) or not value.__closure__:
        return value

    def cell_for(cell: types.CellType) -> types.CellType:
        try:
            held = cell.cell_contents
        except ValueError:  # It is empty.
            return cell
        if isinstance(held, types.MethodType):
            return types.CellType(_rebound(held, copies))
        return types.CellType(copies[id(held)]) if id(held) in copies else cell

    cells = tuple(map(cell_for, value.__closure__))
    twin = types.FunctionType(value.__code__, value.__globals__, None, value.__defaults__, cells)
    twin.__kwdefaults__ = value.__kwdefaults__
    vars(twin).update(vars(value))
    return twin


def copy_of(module: torch.nn.Module) -> torch.nn.Module:
    if isinstance(module, torch.jit.ScriptModule):
        return copy.deepcopy(module)
    # Made here so that they go straight to the processor. deepcopy also refuses the computed
    # tensors that weight_norm and pruning keep as attributes.
    tensors: dict[int, Any] = {}
    for _, tensor in _state(module):
        twin = tensor.detach().to("cpu", copy=True)
        is_parameter = isinstance(tensor, torch.nn.Parameter)
        tensors[id(tensor)] = torch.nn.Parameter(twin, False) if is_parameter else twin
    for value in (value for part in module.modules() for value in vars(part).values()):
        if isinstance(value, torch.Tensor) and id(value) not in tensors:
            tensors[id(value)] = value.detach().to("cpu", copy=True)
    copies = dict(tensors)
    try:
        result = copy.deepcopy(module, copies)
    except (TypeError, RuntimeError, copy.Error):
        copies = tensors
        result = _copy_structure(module, copies)
    for part in result.modules():
        tables: list[dict[Any, Any]] = [vars(part), part._forward_pre_hooks, part._forward_hooks]
        for table in tables:
            table.update({key: _rebound(value, copies) for key, value in table.items()})
    return result


def working_copy(module: torch.nn.Module, owned: bool) -> tuple[torch.nn.Module, list[str]]:
    """The module in evaluation mode, on the processor, in at least float32; and what changed."""
    module = unwrapped(module)
    tensors = [tensor for _, tensor in _state(module)]
    notes = []
    if any(not tensor.is_cpu for tensor in tensors):
        notes.append("The module is on another device, and was measured on the processor.")
    if not owned:
        module = copy_of(module)
    module = module.cpu()
    if narrow := narrow_type(module):
        notes.append(f"The module's weights are {narrow}; the reference runs them in float32.")
        module = module.float()
    try:
        module.eval()
    except NotImplementedError:
        # An exported program keeps the mode that it was exported in.
        module.training = False
    return module, notes


def narrow_type(module: torch.nn.Module) -> str:
    """The name of the 16-bit type of its parameters, if they have one."""
    narrow = (tensor.dtype for tensor in module.parameters() if tensor.dtype in NARROW)
    return str(next(narrow, "")).removeprefix("torch.")
