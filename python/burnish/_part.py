"""One module of a pipeline, whose calls are recorded or sent to its packages."""

import operator
from collections import OrderedDict
from collections.abc import Callable, Hashable
from types import MethodType
from typing import Any

import torch

from burnish._calls import Arguments, Call, kind_of
from burnish._errors import Error, InputError, UnseenCall, first_line, warn
from burnish._kind import Kind, tensors_of
from burnish._package import Package
from burnish._torch.weights import fingerprint
from burnish._trees import Mismatch

# A package takes 16-bit floats as float32.
_WIDENED = {torch.float16: torch.float32, torch.bfloat16: torch.float32}


class _Weights:
    """Notices cheaply that a module's tensors were replaced, or written in place."""

    def __init__(self, module: torch.nn.Module) -> None:
        modules = list(module.modules())
        self._tensors = [held for m in modules for held in (m._parameters, m._buffers) if held]
        self._children = [m._modules for m in modules if m._modules]
        self._then = self._now()

    def _now(self) -> list[object]:
        marks: list[object] = [id(child) for held in self._children for child in held.values()]
        for held in self._tensors:
            for tensor in held.values():
                if tensor is not None and tensor.layout is torch.strided:
                    marks += (tensor.data_ptr(), tensor.is_inference() or tensor._version)
        return marks

    def touched(self) -> bool:
        return self._now() != self._then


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
        self.name = name

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        return getattr(self.module, self.name)(*args, **kwargs)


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
        self._weights = _Weights(module)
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

    def fingerprint(self) -> str:
        return fingerprint(self.source())

    def install(self, packages: tuple[Package, ...]) -> None:
        self._weights = _Weights(self.module)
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
        return self.__wrapped__(*args, **kwargs)

    def _package_for(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Package | None:
        """None, with a warning, if the original must run."""
        if self.module.training:
            self._fall_back("training", "in training mode. Call eval() on it.")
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
        """Whether it has packages. They are dropped if the weights are no longer theirs."""
        if self.packages and self._weights.touched():
            weights, now = _Weights(self.module), self.fingerprint()
            self.packages = tuple(p for p in self.packages if p._fingerprint == now)
            self._weights = weights
            if not self.packages:
                self._fall_back("weights", "since its weights have changed. Optimize it again.")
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
        weights = _Weights(self.module)
        result = self.__wrapped__(*call.args, **call.kwargs)
        kind.input_changes += not all(map(_are_equal, tensors, copies))
        kind.state_changes += weights.touched() and not self.module.training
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
