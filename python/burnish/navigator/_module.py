"""nav.Module, and the modules that it has wrapped."""

from __future__ import annotations

import gc
import itertools
import operator
import weakref
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial, wraps
from typing import TYPE_CHECKING, Any

from burnish._errors import InputError
from burnish.navigator._cache import load_parts
from burnish.navigator._names import report_unused
from burnish.navigator._settings import OptimizeConfig, check_precision

if TYPE_CHECKING:
    from burnish._pipeline.part import Part


@dataclass
class Tags:
    """What a module was given for itself."""

    batching: bool | None
    optimize_config: OptimizeConfig | None = None


# Navigator's calls act on every wrapped module. One that the program has let go drops out.
_wrapped: weakref.WeakKeyDictionary[Part, Tags] = weakref.WeakKeyDictionary()


def wrapped_parts() -> dict[Part, Tags]:
    # A module and its part refer to each other.
    gc.collect()
    if not _wrapped:
        raise InputError("no module is wrapped.\nWrap some with nav.Module first.")
    return dict(_wrapped)


def _free_name(name: str | None, module: object) -> str:
    wanted = name or f"{type(module).__module__}.{type(module).__qualname__}"
    if any(part.name == wanted for part in _wrapped):
        gc.collect()
    taken = {part.name for part in _wrapped}
    if name in taken:
        raise InputError(f"a module is named '{name}' already.\nGive each its own name.")
    names = itertools.chain([wanted], (f"{wanted}-{number}" for number in itertools.count(2)))
    return next(each for each in names if each not in taken)


class Module:
    """Stands for a PyTorch module, and marks it as a part for `nav.optimize`."""

    __slots__ = ("__weakref__", "_burnish_part")
    _burnish_part: Part

    def __init__(
        self,
        module: Any,
        name: str | None = None,
        input_mapping: Callable[..., Any] | None = None,
        output_mapping: Callable[..., Any] | None = None,
        timer: object = None,
        forward_func: str | None = None,
        batching: bool | None = None,
        precision: str = "fp32",
        model_path: object = None,
    ) -> None:
        from burnish._pipeline.part import Part

        mappings = {"input_mapping": input_mapping, "output_mapping": output_mapping}
        for option in filter(mappings.get, mappings):
            report_unused(option, "A part takes and returns what its module does.")
        if timer is not None:
            report_unused("timer", "nav.profile times the pipeline.")
        if model_path is not None:
            report_unused("model_path", "The module is exported, and checked against itself.")
        check_precision("precision", precision)
        part = Part(_free_name(name, module), module, forward_func or "forward")
        object.__setattr__(self, "_burnish_part", part)
        _wrapped[part] = Tags(batching)

    @property
    def name(self) -> str:
        return self._burnish_part.name

    @property
    def is_optimized(self) -> bool:
        return bool(self._burnish_part.packages)

    @property
    def optimize_config(self) -> OptimizeConfig | None:
        """Takes the place of the one that `nav.optimize` is given."""
        return _wrapped[self._burnish_part].optimize_config

    def load_optimized(
        self, strategies: Sequence[Any] | None = None, device: object = None
    ) -> None:
        load_parts([self._burnish_part], strategies, device)

    def load_eager(self) -> None:
        self._burnish_part.install(())

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        part = self._burnish_part
        return (part.module if part.method == "forward" else part)(*args, **kwargs)

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_burnish_part").module, name)

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "optimize_config":
            _wrapped[self._burnish_part].optimize_config = value
        else:
            setattr(self._burnish_part.module, name, value)

    # isinstance asks this, and so a parent module accepts the wrapper as a child.
    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self._burnish_part.module)

    def __reduce_ex__(self, protocol: Any) -> Any:
        """A copy or a pickle is of the module itself."""
        return operator.getitem, ((self._burnish_part.module,), 0)

    def __bool__(self) -> bool:
        return bool(self._burnish_part.module)

    def __len__(self) -> int:
        return len(self._held())

    def __iter__(self) -> Iterator[Any]:
        yield from self._held()

    def __getitem__(self, key: Any) -> Any:
        return self._held()[key]

    def __repr__(self) -> str:
        return repr(self._held())

    def _held(self) -> Any:
        return self._burnish_part.module


def module(module_callable: Callable[..., Any] | None = None, **options: Any) -> Any:
    """Decorates a function that makes a module, so that it returns a `Module`."""
    if module_callable is None:
        return partial(module, **options)

    @wraps(module_callable)
    def make(*args: Any, **kwargs: Any) -> Module:
        return Module(module_callable(*args, **kwargs), **options)

    return make
