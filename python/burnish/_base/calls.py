"""How a model's arguments map to named inputs, and its named outputs to a result."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from burnish._base import trees
from burnish._base.trees import Branch, Constant, Leaf, Mismatch, Path, Tree
from burnish._errors import InputError

_Kind = inspect.Parameter
# For each tensor in turn, or from its number. None names it after its place.
Names: TypeAlias = Sequence[str] | Callable[[int], str] | None


class Call:
    """One call of a module. As an item of data it is passed just so, with no labels."""

    __slots__ = ("args", "kwargs")

    def __init__(self, /, *args: Any, **kwargs: Any) -> None:
        self.args = args
        self.kwargs = kwargs

    def __repr__(self) -> str:
        keywords = (f"{name}={value!r}" for name, value in self.kwargs.items())
        return f"Call({', '.join([*map(repr, self.args), *keywords])})"


@dataclass(frozen=True)
class Parameters:
    positional: list[str]
    named: list[str]
    required: list[str]
    defaults: dict[str, Constant]
    more_positional: bool = False
    more_named: bool = False

    @staticmethod
    def of(module: Any) -> Parameters:
        function = getattr(module, "forward", module)
        if schema := getattr(function, "schema", None):  # TorchScript's
            found = [
                _Kind(
                    argument.name.replace(".", "_"),
                    _Kind.POSITIONAL_OR_KEYWORD,
                    default=argument.default_value if argument.has_default_value() else _Kind.empty,
                )
                for argument in schema.arguments[1:]
            ]
        else:
            found = list(inspect.signature(function).parameters.values())
        kinds = {parameter.kind for parameter in found}
        found = [p for p in found if p.kind not in (_Kind.VAR_POSITIONAL, _Kind.VAR_KEYWORD)]
        return Parameters(
            [p.name for p in found if p.kind != _Kind.KEYWORD_ONLY],
            [p.name for p in found],
            [p.name for p in found if p.default is _Kind.empty],
            {p.name: constant for p in found if (constant := Constant.of(p.default))},
            _Kind.VAR_POSITIONAL in kinds,
            _Kind.VAR_KEYWORD in kinds,
        )

    def names_for(self, count: int) -> list[str]:
        """Of the first `count` positions, and of all that have a name."""
        return self.positional + [f"input_{i}" for i in range(len(self.positional), count)]


def _check_spare(name: str, value: Any, neutral: int | None) -> None:
    if neutral is None or value is None:
        return
    if not trees.is_tensor(value) or not (value == neutral).all():
        raise Mismatch("given with values that change the answer", f"all {neutral}", (name,))


@dataclass(frozen=True)
class Arguments:
    """The structure that all calls share. An argument may come by position or by keyword."""

    positional: list[str]
    trees: dict[str, Tree]
    defaults: Mapping[str, Tree]
    by_position: int = 0
    """How many the samples gave so."""
    spare: Mapping[str, int | None] = field(default_factory=dict)
    """Tensors that the samples lack, with the one value that changes no answer, or None for any."""

    @staticmethod
    def of(parameters: Parameters, call: Call, leaf: Callable[[Path, Any], Leaf]) -> Arguments:
        positional = parameters.names_for(len(call.args))
        values = dict(zip(positional, call.args, strict=False)) | dict(sorted(call.kwargs.items()))
        found = {name: trees.tree_of(value, leaf, (name,)) for name, value in values.items()}
        return Arguments(positional, found, parameters.defaults, len(call.args))

    def extract(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> dict[str, Any]:
        """The call's tensors by name. Raises Mismatch for a call of another kind."""
        values = dict(zip(self.positional, args, strict=False))
        if len(values) < len(args):
            raise Mismatch(f"{len(args)} by position", f"at most {len(values)}")
        if kwargs:
            if twice := values.keys() & kwargs.keys():
                raise Mismatch("given by position and by keyword", "once", (min(twice),))
            values.update(kwargs)
        tensors: dict[str, Any] = {}
        for name, value in values.items():
            tree = self.trees.get(name) or self.defaults.get(name)
            if name in self.spare and (tree is None or trees.is_tensor(value)):
                _check_spare(name, value, self.spare[name])
                continue
            if tree is None:
                raise Mismatch("given", "left out", (name,))
            try:
                tree.extract(value, tensors)
            except Mismatch as mismatch:
                raise mismatch.under(name) from None
        for name, tree in self.trees.items():
            if name not in values and tree != self.defaults.get(name):
                wanted = tree.text if isinstance(tree, Constant) else "given"
                raise Mismatch("left out", wanted, (name,))
        return tensors

    def build(self, tensors: Mapping[str, Any]) -> Call:
        values = {name: tree.build(tensors) for name, tree in self.trees.items()}
        return Call(*[values.pop(name) for name in self.positional[: self.by_position]], **values)

    def to_json(self) -> dict[str, Any]:
        return {
            "positional": self.positional,
            "arguments": {name: trees.to_json(tree) for name, tree in self.trees.items()},
            "defaults": {name: trees.to_json(tree) for name, tree in self.defaults.items()},
        }

    @staticmethod
    def from_json(json: Mapping[str, Any]) -> Arguments:
        return Arguments(
            json["positional"],
            {name: trees.from_json(tree) for name, tree in json["arguments"].items()},
            {name: trees.from_json(tree) for name, tree in json["defaults"].items()},
            spare=json.get("spare", {}),
        )


class Namer:
    """Names the tensors of a tree: as the caller wishes, or else after their places."""

    def __init__(self, names: Names, taken: Sequence[str] = ()) -> None:
        self._wishes = names
        self._taken = {"labels", *taken}
        self.tensors: dict[str, Any] = {}

    def __call__(self, path: Path, tensor: Any) -> Leaf:
        number = len(self.tensors)
        if callable(self._wishes):
            name = self._wishes(number)
        elif self._wishes is not None and number < len(self._wishes):
            name = self._wishes[number]
        else:
            name = trees.dotted(path if path and isinstance(path[0], str) else ("output", *path))
            while name in self._taken:
                name += "_"
        if name in self._taken:
            raise InputError(f"the name '{name}' is taken.\nGive each tensor a name of its own.")
        self._taken.add(name)
        self.tensors[name] = tensor
        return Leaf(name)

    def check_count(self, role: str) -> None:
        if isinstance(self._wishes, Sequence) and len(self._wishes) != len(self.tensors):
            raise InputError(
                f"there are {len(self._wishes)} {role} names for {len(self.tensors)} tensors.\n"
                "Give one name for each."
            )


def _canonical(tree: Tree) -> Hashable:
    if not isinstance(tree, Branch):
        return tree
    return frozenset((key, _canonical(child)) for key, child in tree.children)


def kind_of(module: Any, call: Call) -> Hashable:
    """Equal for calls of one structure, with the same constants, types and ranks."""
    arguments = Arguments.of(
        Parameters.of(module), call, lambda _, tensor: Leaf(f"{tensor.ndim}", str(tensor.dtype))
    )
    return frozenset(
        (name, _canonical(tree))
        for name, tree in arguments.trees.items()
        if tree != arguments.defaults.get(name)
    )
