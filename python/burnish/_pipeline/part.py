"""One module of a pipeline, whose calls are recorded or sent to its packages."""

import operator
from collections import OrderedDict
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from types import MethodType
from typing import Any

import torch

from burnish._base.calls import Arguments, Call, kind_of
from burnish._base.trees import Mismatch
from burnish._errors import (
    Error,
    InputError,
    RuntimeFailure,
    UnseenCall,
    Unsupported,
    first_line,
    warn,
)
from burnish._package.package import Package
from burnish._samples.kind import Kind, tensors_of
from burnish._sources.torch.code import code_fingerprint
from burnish._sources.torch.marks import Marks, hooked_layer, layer_hooks
from burnish._sources.torch.weights import fingerprint, unwrapped

# A package takes 16-bit floats as float32.
_WIDENED = {torch.float16: torch.float32, torch.bfloat16: torch.float32}


@dataclass(frozen=True)
class Origin:
    """Hashes of a module, as a package's `call` has those of the one that it was made from."""

    weights: str
    code: str

    def difference(self, call: Mapping[str, Any]) -> str:
        if call.get("weights") != self.weights:
            return "weights"
        return "code or settings" if call.get("code", self.code) != self.code else ""


class _Signature:
    """The kind of call that a package was made for. The package itself would convert types."""

    def __init__(self, package: Package) -> None:
        self._arguments = Arguments.from_json(package._call)
        self._inputs = [(info, getattr(torch, info.dtype)) for info in package.inputs]

    def extract(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[torch.Tensor]:
        """The call's tensors. Raises Mismatch for a call of another kind."""
        tensors = self._arguments.extract(args, kwargs)
        for info, dtype in self._inputs:
            tensor = tensors[info.name]
            if _WIDENED.get(tensor.dtype, tensor.dtype) != dtype or (
                info.shape is not None and tensor.ndim != len(info.shape)
            ):
                found = f"{str(tensor.dtype).removeprefix('torch.')}{list(tensor.shape)}"
                raise Mismatch(found, str(info).rpartition(": ")[2], (info.name,))
        return list(tensors.values())


class _Method(torch.nn.Module):
    def __init__(self, module: torch.nn.Module, name: str) -> None:
        super().__init__()
        self.module = module
        self.called_method = name

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        return getattr(self.module, self.called_method)(*args, **kwargs)


class Part:
    """Takes the place of one method on one module.

    The module keeps its class, attributes, hooks and state_dict, and every reference to it works.
    """

    def __init__(self, name: str, module: object, method: str = "forward") -> None:
        check_wrappable(name, module, method)
        assert isinstance(module, torch.nn.Module)
        self.name = name
        self.module = module
        self.packages: tuple[Package, ...] = ()
        self.kinds: dict[Hashable, Kind] = {}
        self.unrecorded: Error | None = None
        """Why some call could not be recorded."""
        self.recording = False
        self.method = method
        self._had_own = method in vars(module)
        # inspect.signature follows this name.
        self.__wrapped__: Callable[..., Any] = getattr(module, method)
        self._signatures: dict[Package, _Signature] = {}
        self._warned: set[Hashable] = set()
        self._marks: Marks | None = None
        vars(module)[method] = self

    def unwrap(self) -> None:
        if vars(self.module).get(self.method) is self:
            self._restore(self.module)

    def forget(self) -> None:
        self.kinds.clear()
        self.unrecorded = None

    def _restore(self, module: torch.nn.Module) -> None:
        vars(module).pop(self.method, None)
        if self._had_own:
            own = self.__wrapped__
            if isinstance(own, MethodType) and own.__self__ is self.module:
                own = MethodType(own.__func__, module)
            vars(module)[self.method] = own

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy or a pickle of the module has the original method."""
        return operator.getitem, ((self.__wrapped__,), 0)

    def source(self) -> torch.nn.Module:
        """What the packages stand for: the method alone, as the module's hooks run around it."""
        view = object.__new__(type(self.module))
        vars(view).update(vars(self.module))
        self._restore(view)
        for name in ("_forward_hooks", "_forward_pre_hooks"):
            vars(view)[name] = OrderedDict()
        return view if self.method == "forward" else _Method(view, self.method)

    def origin(self) -> Origin:
        source = unwrapped(self.source())
        return Origin(fingerprint(source), code_fingerprint(source))

    def check_hooks(self) -> None:
        if layer := hooked_layer(layer_hooks(self.module)):
            raise Unsupported(
                f"its layer '{layer}' has a hook, which a package would not run.\n"
                "Remove the hook, or wrap that layer and its neighbours as parts of their own."
            )

    def install(self, packages: tuple[Package, ...]) -> None:
        self._marks = Marks(self.module, self.method) if packages else None
        self._warned.clear()
        self._signatures = {package: _Signature(package) for package in packages}
        self.packages = packages

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        # Inside an outer part that is being exported, the original must be seen.
        if torch.compiler.is_compiling() or torch._C._get_tracing_state():
            return self.__wrapped__(*args, **kwargs)
        if self.recording:
            return self._record(Call(*args, **kwargs))
        if self.packages and (package := self._package_for(args, kwargs)):
            try:
                return package(*args, **kwargs)
            except UnseenCall as error:
                self._unseen(args, kwargs, first_line(error))
            except RuntimeFailure as error:
                self._fall_back("failure", f"where its package fails: {first_line(error)}.")
        return self.__wrapped__(*args, **kwargs)

    def _package_for(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Package | None:
        """None, with a warning, if the original must run."""
        assert self._marks is not None
        if self._marks.is_training():
            self._fall_back("training", "in training mode. Call eval() on it.")
            return None
        if layer := hooked_layer(self._marks.hooks):
            self._fall_back("hook", f"while its layer '{layer}' has a hook.")
            return None
        if not self.still_matches():
            return None
        causes = []
        for package in self.packages:
            try:
                tensors = self._signatures[package].extract(args, kwargs)
            except Mismatch as mismatch:
                causes.append(mismatch.sentence("the number of arguments"))
                continue
            if torch.is_grad_enabled() and any(tensor.requires_grad for tensor in tensors):
                self._fall_back("grad", "when an input needs a gradient. Use torch.no_grad().")
                return None
            return package
        self._unseen(args, kwargs, next(iter(causes), "it has no package"))
        return None

    def still_matches(self) -> bool:
        """Whether it has packages. They are dropped if the module is no longer theirs."""
        if self.packages and self._marks and self._marks.touched():
            origin = self.origin()
            other = origin.difference(self.packages[0]._call)
            self.packages = tuple(p for p in self.packages if not origin.difference(p._call))
            self._marks = Marks(self.module, self.method)
            if not self.packages:
                self._fall_back("changed", f"since its {other} have changed. Optimize it again.")
        return bool(self.packages)

    def _fall_back(self, kind: Hashable, reason: str) -> None:
        if kind not in self._warned:
            self._warned.add(kind)
            warn(f"the part '{self.name}' runs the original {reason}")

    def _unseen(self, args: tuple[Any, ...], kwargs: dict[str, Any], cause: str) -> None:
        try:
            kind = kind_of(self.source(), Call(*args, **kwargs))
        except Error as error:
            kind = str(error)
        self._fall_back(
            kind,
            f"for a kind of call that was not optimized: {cause}. "
            "Record such calls, and optimize again.",
        )

    def _record(self, call: Call) -> Any:
        try:
            key = kind_of(self.source(), call)
        except Error as error:
            self.unrecorded = type(error)(str(error))
            return self.__wrapped__(*call.args, **call.kwargs)
        kind = self.kinds.get(key) or self.kinds.setdefault(key, Kind())
        kind.add(call)

        tensors = [tensor for tensor in tensors_of(call) if isinstance(tensor, torch.Tensor)]
        copies = [tensor.detach().clone() for tensor in tensors]
        result = self.__wrapped__(*call.args, **call.kwargs)
        kind.input_changes += not all(map(_are_equal, tensors, copies))
        return result


def check_wrappable(name: str, module: object, method: str = "forward") -> None:
    if not isinstance(module, torch.nn.Module):
        raise InputError(
            f"the part '{name}' is of type {type(module).__name__}.\nName a torch.nn.Module."
        )
    if isinstance(vars(module).get(method), Part):
        raise InputError(
            f"the part '{name}' is wrapped already.\nName it once, or unwrap it first."
        )
    bound = getattr(module, method, None)
    if not callable(bound) or getattr(bound, "__func__", None) is torch.nn.Module.forward:
        raise InputError(
            f"the part '{name}' is a {type(module).__name__}, which has no {method}.\n"
            "Name a module that the pipeline calls."
        )


def _are_equal(a: torch.Tensor, b: torch.Tensor) -> bool:
    return a.shape == b.shape and bool(((a == b) | (a.isnan() & b.isnan())).all())
