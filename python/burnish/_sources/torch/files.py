"""PyTorch models in files: exported programs, TorchScript, and Python code that builds one."""

import importlib.util
import sys
import traceback
from pathlib import Path
from typing import Any

import torch

from burnish._base.calls import Call
from burnish._errors import InputError
from burnish._samples.axes import BATCH
from burnish._sources.adapter import Options
from burnish._sources.failures import reason_of
from burnish._sources.source import FrameworkSource
from burnish._sources.torch.adapter import open_module
from burnish._sources.torch.jit import jit
from burnish._sources.torch.quiet import quietly
from burnish._sources.torch.screen import screen


def _unreadable(path: Path, error: Exception) -> InputError:
    return InputError(
        f"PyTorch {torch.__version__} cannot load {path}: {reason_of(error)}.\n"
        "Copy that file again, or save it again with this version."
    )


def open_torchscript(path: Path) -> FrameworkSource:
    load = jit("load")
    try:
        with quietly():
            module = load(path, map_location="cpu")
    except Exception as error:
        raise _unreadable(path, error) from error
    return open_module(module, name=path.name, owned=True)


def _symbols(program: torch.export.ExportedProgram, call: Call) -> dict[int, dict[int, str]]:
    """The dynamic axes of the example's tensors, by each tensor's id."""
    names = set(program.graph_signature.user_inputs)
    nodes = [n for n in program.graph.nodes if n.op == "placeholder" and n.name in names]
    values = [n.meta["val"] for n in nodes if isinstance(n.meta.get("val"), torch.Tensor)]
    leaves = torch.utils._pytree.tree_leaves((call.args, call.kwargs))
    tensors = [leaf for leaf in leaves if isinstance(leaf, torch.Tensor)]
    firsts = {str(value.shape[0]) for value in values if value.ndim}
    return {
        id(tensor): {
            axis: BATCH if axis == 0 and len(firsts) == 1 else str(size)
            for axis, size in enumerate(value.shape)
            if not isinstance(size, int)
        }
        for tensor, value in zip(tensors, values, strict=True)
    }


def open_pt2(path: Path) -> FrameworkSource:
    screen(path)
    try:
        with quietly(), path.open("rb") as file:
            program = torch.export.load(file)
    except Exception as error:
        raise _unreadable(path, error) from error
    return open_program(program, name=path.name, owned=True)


def open_program(
    program: torch.export.ExportedProgram,
    options: Options | None = None,
    *,
    name: str = "ExportedProgram",
    owned: bool = False,
) -> FrameworkSource:
    with quietly():
        model = open_module(program.module(), options, name=name, owned=owned)
    if program.example_inputs:
        args, kwargs = program.example_inputs
        call = Call(*args, **kwargs)
        model.take_example(call, _symbols(program, call))
    return model


def _failure(path: Path, step: str, error: Exception) -> InputError:
    frames = traceback.extract_tb(error.__traceback__)
    lines = [frame.lineno for frame in frames if Path(frame.filename).resolve() == path.resolve()]
    where = f" at line {lines[-1]}" if lines else ""
    return InputError(
        f"{path}: {step} fails{where}: {reason_of(error)}.\n"
        "Correct the file; its function is called with no arguments."
    )


def _run_file(path: Path) -> Any:
    name = f"_burnish_factory_{path.stem}" if path.stem in sys.modules else path.stem
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec is not None and spec.loader is not None
    script = sys.modules[name] = importlib.util.module_from_spec(spec)
    # As for `python file.py`: its neighbours can be imported, also while the module runs.
    sys.path.insert(0, str(path.resolve().parent))
    try:
        spec.loader.exec_module(script)
    except Exception as error:
        raise _failure(path, "importing it", error) from error
    return script


def open_factory(path: Path, factory: str) -> FrameworkSource:
    """The function returns a module, or a module and an example of its arguments."""
    script = _run_file(path)
    if not hasattr(script, factory):
        own = [
            n for n, v in vars(script).items() if getattr(v, "__module__", "") == script.__name__
        ]
        raise InputError(
            f"{path} has no '{factory}'; it defines {own or 'nothing'}.\n"
            "Name a function that returns the module."
        )
    made = getattr(script, factory)
    try:
        made = made if isinstance(made, torch.nn.Module) else made()
    except Exception as error:
        raise _failure(path, f"{factory}()", error) from error
    module, example = made if isinstance(made, tuple) and len(made) == 2 else (made, None)
    if not isinstance(module, torch.nn.Module):
        raise InputError(
            f"{path}: {factory}() returns a {type(module).__name__}.\n"
            "Return a torch.nn.Module, or a module and an example of its arguments."
        )
    model = open_module(module, name=f"{path.name}:{factory}", owned=True)
    if example is not None:
        model.take_example(example)
    return model
