"""A model that generates text as the engine's source."""

import functools
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
import transformers

from burnish import _core
from burnish._base.arrays import UNNAMED, Arrays, is_array, to_arrays
from burnish._base.framework import Bound, Exporter
from burnish._base.tensor_info import ValueInfo, type_name
from burnish._errors import InputError, Unsupported, first_line
from burnish._hub.chat import is_conversation
from burnish._package import generation
from burnish._samples.axes import BATCH, TOKENS
from burnish._samples.data import Spooled
from burnish._samples.spool import first_of
from burnish._sources.adapter import Options
from burnish._sources.failures import reason_of
from burnish._sources.torch import devices, weights
from burnish._sources.torch.identity import identity_of
from burnish._sources.torch.quiet import quietly
from burnish._sources.torch.tokenizer import has_vocabulary, save_tokenizer
from burnish._sources.transformers.graphs import Graphs
from burnish._sources.transformers.prompts import PADDING, Prompt, Vocabulary, continued, prompt_of
from burnish._sources.transformers.runner import TextRunner

_DRAWN_TOKENS = 32
_MOST_GIVEN_TOKENS = 64


class _Generation:
    """The twin of the engine's Generation."""

    def __init__(
        self,
        module: Any,
        graphs: Graphs,
        prompts: Sequence[Prompt],
        length: int,
        in_full: Mapping[str, Any] | None,
    ) -> None:
        self.call = generation.call_of(module)
        self.inputs: list[ValueInfo] = [
            (name, "i64", (BATCH, TOKENS)) for name in ("input_ids", "attention_mask")
        ]
        if graphs.encoder:
            self.inputs.append(("decoder_input_ids", "i64", (BATCH, "answer")))
        self._continue = functools.partial(continued, graphs, Vocabulary.of(module, graphs.words))
        self._prompts = prompts
        self._length = length
        self.in_full = json.dumps(dict(in_full)) if in_full else ""

    def continued(self, prompts: list[int], seed: int) -> _core.Samples:
        return _core.spool(self._continue([self._prompts[i] for i in prompts], self._length, seed))


class TextModel:
    """A module that is `owned` is nobody else's, and needs no copy."""

    def __init__(self, module: Any, *, name: str = "", owned: bool = False) -> None:
        self.name = name or type(module).__name__
        self._module: Any
        self._module, self._notes = weights.working_copy(module, owned)
        # An encoder-decoder's answer has its own special tokens, and a continuation has none.
        follows = "target" if module.config.is_encoder_decoder else "continuation"
        self.inputs: list[ValueInfo] = [
            (name, "i64", (BATCH, TOKENS)) for name in ("input_ids", "attention_mask", follows)
        ]
        self.optional_inputs = ["continuation"]
        self.in_full: Mapping[str, Any] | None = None
        """The arguments of `generate` that a bench times, if not the search's."""
        self._scratch = _core.ScratchFolder()

    def own_tokenizer(self) -> Path:
        """The one that was saved or downloaded with the model."""
        origin = self._module.name_or_path
        try:
            with quietly():
                loaded: Any = transformers.AutoTokenizer.from_pretrained(
                    origin, local_files_only=True, trust_remote_code=False
                )
            if not has_vocabulary(loaded):
                raise OSError("it has no vocabulary")
            return save_tokenizer(loaded, self._scratch.path)["tokenizer.json"]
        except Exception as error:  # The library's errors have no common base.
            raise InputError(
                f"text needs a tokenizer, and that of {self.name} is not at hand: "
                f"{first_line(error)}.\nGive data_options=burnish.DataOptions(tokenizer=PATH), or "
                "batches of tokens."
            ) from error

    def read(self, data: Any) -> Spooled:
        """Texts, conversations, pairs of a prompt and its continuation, or batches of tokens."""
        first, items = first_of([data] if isinstance(data, Mapping) or is_array(data) else data)
        if not _texts_of(first):
            return Spooled(_core.spool(_batches(items)))
        path = self._scratch.path / "prompts.jsonl"
        with path.open("w", encoding="utf-8") as file:
            for number, item in enumerate(items):
                if not (texts := _texts_of(item)):
                    raise InputError(
                        f"item {number} of the data is {item!r:.40}, but the first is text.\n"
                        "Give a text, or a prompt and its continuation, for each."
                    )
                print(
                    json.dumps(dict(zip(("prompt", "continuation"), texts, strict=False))),
                    file=file,
                )
        return Spooled(path)

    def _fitted(self, prompts: list[Prompt]) -> tuple[list[Prompt], int]:
        """The prompts with room for their continuations, and the length of those."""
        given = [len(p.continuation) for p in prompts if p.continuation is not None]
        length = min(max(given), _MOST_GIVEN_TOKENS) if given else _DRAWN_TOKENS
        config = self._module.config.get_text_config(decoder=True)
        positions = getattr(config, "max_position_embeddings", None) or 2**31
        length = min(length, positions // 2)
        if cut := sum(own > length for own in given):
            self._notes.append(f"{cut} continuations are scored on their first {length} tokens.")
        encodes = self._module.config.is_encoder_decoder
        room = positions - PADDING - (0 if encodes else length)
        if cut := sum(len(prompt.tokens) > room for prompt in prompts):
            self._notes.append(f"{cut} prompts were cut to {room} tokens, to leave room for more.")
        kept = slice(room) if encodes else slice(-room, None)
        return [Prompt(prompt.tokens[kept], prompt.continuation) for prompt in prompts], length

    def bind(self, samples: _core.Samples) -> Bound:
        module = self._module
        try:
            graphs = Graphs(module)
        except Exception as error:  # A model's own code may raise anything.
            raise Unsupported(
                f"{self.name} cannot be run a step at a time: {reason_of(error)}.\n"
                "To optimize one call of it, name a metric: error, top1 or cosine."
            ) from error
        first = samples.get(0)
        names = ["continuation", *(["target", "labels"] if graphs.encoder else [])]
        follows = next((name for name in names if name in first and first[name].ndim == 1), None)
        prompts, length = self._fitted(
            [prompt_of(samples.get(i), follows, i, graphs.words) for i in range(len(samples))]
        )
        scorer = _Generation(module, graphs, prompts, length, self.in_full)
        used = (UNNAMED, "input_ids", "attention_mask", follows)
        return Bound(
            [
                (n or "input_ids", type_name(a.dtype), (BATCH, None))
                for n, a in first.items()
                if n in used
            ],
            [("logits", "f32", (BATCH, graphs.words))],
            json.dumps(scorer.call),
            torch.get_num_threads(),
            0,
            [TextRunner(module, place, self.in_full) for place in devices.places()],
            [
                Exporter(
                    "exported", graphs.write, functools.cache(lambda: identity_of(module, "steps"))
                )
            ],
            self._notes,
            scorer,
        )


def open_generator(module: Any, options: Options) -> TextModel:
    if options.dynamic_axes:
        raise InputError("a model that generates text takes any length.\nLeave out dynamic_axes.")
    return TextModel(module)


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
        yield to_arrays(batch if isinstance(batch, Mapping) else {"input_ids": batch})
