"""Samples for a model that generates text, from the forms that callers have them in."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from burnish import _core
from burnish._base.arrays import UNNAMED, Arrays, is_array, to_arrays
from burnish._errors import InputError
from burnish._hub.chat import is_conversation
from burnish._samples.data import Spooled
from burnish._samples.spool import first_of


def read_prompts(data: Any) -> Spooled:
    """Texts, conversations, pairs of a prompt and its continuation, or batches of tokens."""
    first, items = first_of([data] if isinstance(data, Mapping) or is_array(data) else data)
    if not _texts_of(first):
        return Spooled(_core.spool(_batches(items)))
    scratch = _core.ScratchFolder()
    path = scratch.path / "prompts.jsonl"
    with path.open("w", encoding="utf-8") as file:
        for number, item in enumerate(items):
            if not (texts := _texts_of(item)):
                raise InputError(
                    f"item {number} of the data is {item!r:.40}, but the first is text.\n"
                    "Give a text, or a prompt and its continuation, for each."
                )
            print(json.dumps(dict(zip(("prompt", "continuation"), texts, strict=False))), file=file)
    return Spooled(path, scratch=scratch)


def _texts_of(item: Any) -> Sequence[str]:
    if is_conversation(messages := item.get("messages") if isinstance(item, Mapping) else item):
        return [json.dumps(messages)]
    texts = [item] if isinstance(item, str) else item
    is_text = isinstance(texts, tuple | list) and all(isinstance(text, str) for text in texts)
    return texts if is_text and len(texts) <= 2 else ()


def _batches(items: Iterable[Any]) -> Iterator[Arrays]:
    for number, batch in enumerate(items):
        if not isinstance(batch, Mapping) and not is_array(batch):
            raise InputError(
                f"item {number} of the data is of type {type(batch).__name__}.\n"
                "Give texts, or batches as a tokenizer returns them."
            )
        yield to_arrays(batch if isinstance(batch, Mapping) else {UNNAMED: batch})
