"""Functions, Linen modules and NNX modules, as one function of parameters and a call."""

import functools
import inspect
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax

from burnish._base.calls import Call
from burnish._base.imports import is_a
from burnish._errors import InputError
from burnish._inspection.stateless import keeps_state

_PARAMS = "params"
_Kind = inspect.Parameter
_POSITIONAL = (_Kind.POSITIONAL_ONLY, _Kind.POSITIONAL_OR_KEYWORD)


@dataclass(frozen=True)
class Function:
    name: str
    apply: Callable[[Any, Call], Any]
    params: Any
    like: Callable[..., Any]
    """Has the signature that is left once the parameters are given."""
    holder: object
    """Whatever could keep state between calls."""


def _parameters(function: Callable[..., Any]) -> list[inspect.Parameter]:
    try:
        return list(inspect.signature(function).parameters.values())
    except (TypeError, ValueError):
        return [_Kind("args", _Kind.VAR_POSITIONAL), _Kind("kwargs", _Kind.VAR_KEYWORD)]


def _taking(parameters: list[inspect.Parameter]) -> Callable[..., Any]:
    like: Any = functools.partial(Call)
    like.__signature__ = inspect.Signature(parameters)
    return like  # type: ignore[no-any-return]


def _name_of(function: Any) -> str:
    while isinstance(function, functools.partial):
        function = function.func
    if hasattr(function, "__self__") and not inspect.ismodule(function.__self__):
        return type(function.__self__).__name__
    name = str(getattr(function, "__name__", type(function).__name__))
    return name.strip("<>")


def _plain(function: Callable[..., Any], params: Any, by_keyword: bool) -> Function:
    parameters = _parameters(function)
    own = next((p for p in parameters if p.name == _PARAMS), None)
    if params is None:
        if own and own.default is _Kind.empty:
            raise InputError(
                f"{_name_of(function)} takes 'params', but none were given.\n"
                "Pass its parameters as params=."
            )
        place = None
    elif own:
        place = parameters.index(own) if own.kind in _POSITIONAL else sys.maxsize
        parameters.remove(own)
    elif by_keyword:
        place = sys.maxsize
    else:
        place = 0
        if parameters and parameters[0].kind in _POSITIONAL:
            del parameters[0]

    def apply(params: Any, call: Call) -> Any:
        if place is None:
            return function(*call.args, **call.kwargs)
        if place > len(call.args):
            return function(*call.args, params=params, **call.kwargs)
        return function(*call.args[:place], params, *call.args[place:], **call.kwargs)

    return Function(_name_of(function), apply, params, _taking(parameters), function)


def _linen(module: Any, variables: Any) -> Function:
    name = type(module).__name__
    if variables is None and module.scope is not None:
        module, variables = module.unbind()
    if variables is None:
        raise InputError(
            f"{name} is a Linen module, which holds no variables.\n"
            "Pass what its init() or your checkpoint gives as params=."
        )

    def apply(variables: Any, call: Call) -> Any:
        return module.apply(variables, *call.args, **call.kwargs)

    return Function(name, apply, variables, _taking(_parameters(module.__call__)), type(module))


def _values(module: Any) -> dict[str, Any]:
    """Of an NNX module's variables, less those that only record what a call computed."""
    nnx = sys.modules["flax.nnx"]
    leaves = jax.tree_util.tree_leaves_with_path(nnx.state(module, nnx.Not(nnx.Intermediate)))
    keystr = functools.partial(jax.tree_util.keystr, simple=True, separator=".")
    values = {keystr(path).removesuffix(".value"): leaf for path, leaf in leaves}
    for path, part in nnx.iter_modules(module):
        plain = {k: v for k, v in vars(part).items() if isinstance(v, int | float | None)}
        values |= {".".join(map(str, (*path, key))): value for key, value in plain.items()}
    return values


def _nnx(module: Any, params: Any) -> Function:
    nnx = sys.modules["flax.nnx"]
    name = type(module).__name__
    if params is not None:
        raise InputError(f"{name} is an NNX module, which holds its parameters.\nLeave out params.")
    copy = nnx.clone(module)
    copy.eval()
    graph, state = nnx.split(copy)

    def apply(state: Any, call: Call) -> Any:
        merged = nnx.merge(graph, state)
        before = _values(merged)
        result = merged(*call.args, **call.kwargs)
        after = _values(merged)
        if written := [place for place, value in before.items() if after.get(place) is not value]:
            raise keeps_state(name, written)
        return result

    return Function(name, apply, state, _taking(_parameters(module.__call__)), type(module))


def function_of(model: Any, params: Any, by_keyword: bool = False) -> Function:
    """`by_keyword` passes `params` so to a function that has no parameter of that name."""
    if isinstance(model, type) or not callable(model):
        found = f"the class {model.__name__}" if callable(model) else f"a {type(model).__name__}"
        raise InputError(f"the model is {found}.\nGive a function, or an instance of a module.")
    if is_a(model, "flax.nnx", "Module"):
        return _nnx(model, params)
    if is_a(model, "flax.linen", "Module"):
        return _linen(model, params)
    owner = getattr(model, "__self__", None)
    if is_a(owner, "flax.linen", "Module") and model.__name__ == "apply" and callable(owner):
        return _linen(owner, params)
    return _plain(model, params, by_keyword)
