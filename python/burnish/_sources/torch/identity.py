"""What a module's export depends on, as a hash.

No hash can cover all that Python code may read. A kept export is therefore gated against the module
like a new one, and made again if it fails.
"""

import contextlib
import hashlib
import importlib.metadata
import inspect
from collections.abc import Iterator
from pathlib import Path

import torch

from burnish._sources.torch.code import code_fingerprint, text_of
from burnish._sources.torch.weights import fingerprint

_PLAIN = bool | int | float | str | None


def _is_plain(value: object) -> bool:
    if isinstance(value, tuple | list):
        return all(map(_is_plain, value))
    return isinstance(value, _PLAIN) or hasattr(value, "to_json_string")


def _code_of(kind: type) -> bytes:
    with contextlib.suppress(OSError, TypeError):
        return Path(inspect.getfile(kind)).read_bytes()
    # A class that was typed into a notebook has no file.
    methods = (method for method in vars(kind).values() if inspect.isfunction(method))
    return "".join(text_of(method.__code__) for method in methods).encode()


def _parts(module: torch.nn.Module) -> Iterator[object]:
    yield fingerprint(module), code_fingerprint(module)
    for library in ("torch", "onnxscript"):
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            yield importlib.metadata.version(library)
    seen: set[int] = set()
    for name, part in module.named_modules():
        yield name, type(part).__qualname__
        if isinstance(part, torch.jit.ScriptModule | torch.fx.GraphModule):
            yield getattr(part, "code", "")
        for key, value in vars(part).items():
            is_config = hasattr(value, "to_json_string")
            if _is_plain(value) and not (is_config and id(value) in seen):
                seen.add(id(value))
                yield key, value
        for kind in type(part).__mro__:
            if id(kind) not in seen and not kind.__module__.startswith(("torch.", "builtins")):
                seen.add(id(kind))
                yield _code_of(kind)


def identity_of(module: torch.nn.Module, *details: object) -> str:
    digest = hashlib.sha256(repr(details).encode())
    for part in _parts(module):
        digest.update(part if isinstance(part, bytes) else repr(part).encode())
    return digest.hexdigest()
