"""What the tasks that read text share."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tokenizers import Encoding

from burnish import _core
from burnish._base.arrays import Arrays
from burnish._errors import InputError
from burnish._hub.tokenizer import require_unicode
from burnish._readers.findings import Findings
from burnish._readers.tokens import Encoder
from burnish._tasks.runner import Runner
from burnish._tasks.task import Task

if TYPE_CHECKING:
    from burnish._readers.request import Request


def checked_text(given: Any) -> str:
    if not isinstance(given, str):
        raise InputError(f"a text is of type {type(given).__name__}.\nGive a string.")
    require_unicode(given, "a text")
    return given


def texts_of(given: Any, keys: tuple[str, str]) -> list[str]:
    """One text, or two as a pair or under these keys."""
    if isinstance(given, Mapping) and keys[0] in given and given.keys() <= set(keys):
        given = [given[key] for key in keys if key in given]
    is_pair = isinstance(given, list | tuple) and len(given) in (1, 2)
    return [checked_text(text) for text in (given if is_pair else [given])]


class TextTask(Task):
    @cached_property
    def encoder(self) -> Encoder:
        return Encoder(Path("the input"), self.side_files, self.model_inputs, Findings())

    def is_single(self, given: Any) -> bool:
        is_pair = isinstance(given, tuple) and [type(text) for text in given] == [str, str]
        return is_pair or isinstance(given, str | bytes | Mapping)

    def run_on(
        self, run: Runner, encodings: Sequence[Encoding], inputs: int | None = None
    ) -> list[Arrays]:
        return run(list(map(self.encoder.arrays, encodings)), self.encoder.padding, inputs)

    def encoder_for(self, request: "Request") -> Encoder:
        """Its doubts and errors are the request's."""
        self.encoder = Encoder(request.path, self.side_files, self.model_inputs, request.findings)
        return self.encoder

    def spooled(self, request: "Request", encodings: Iterable[Encoding]) -> _core.Samples:
        """The package cuts long texts in the same way, so cutting them raises no doubt."""
        encoded = (
            (number, self.encoder.arrays(own), bool(own.overflowing))
            for number, own in enumerate(encodings)
        )
        samples, cut = self.encoder.spool(request.path, encoded)
        if cut:
            request.findings.notes.append(
                f"{len(cut)} of {len(samples)} texts were cut to the model's limit of "
                f"{self.encoder.limit} tokens."
            )
        return samples
