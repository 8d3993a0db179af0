"""A package's `generate`: prompts of any kind go to the core's loop, and come back in that kind."""

import functools
import json
import sys
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from burnish import _core
from burnish._base.arrays import Array, Arrays, to_arrays
from burnish._base.imports import is_a, require
from burnish._errors import InputError, Unsupported
from burnish._hub.chat import is_conversation
from burnish._package.generate_arguments import Arguments

if TYPE_CHECKING:
    from burnish._hub.tokenizer import Tokenizer

# The settings that limit how far back a token looks.
_WINDOWS = ("sliding_window", "window_size", "attention_chunk_size")
_TOKENS, _ANSWER = "input_ids", "decoder_input_ids"

Rows = list[list[int]]


def call_of(module: Any) -> dict[str, Any]:
    """All that the loop needs of a model, as a package stores it."""
    text = module.config.get_text_config(decoder=True)
    config = {"is_encoder_decoder": bool(module.config.is_encoder_decoder)}
    for name in ("vocab_size", "max_position_embeddings"):
        if getattr(text, name, None):
            config[name] = getattr(text, name)
    if positions := getattr(text, "max_target_positions", None):
        config["max_position_embeddings"] = positions
    windows = [size for name in _WINDOWS if isinstance(size := getattr(text, name, None), int)]
    settings = json.loads(module.generation_config.to_json_string(ignore_metadata=True))
    for name in ("cache_implementation", "compile_config", "transformers_version", "use_cache"):
        settings.pop(name, None)
    call = {"kind": "generate", "config": config, "generation_config": settings}
    return call | {"attention_window": max(windows)} if windows else call


def _is_text(prompt: object) -> bool:
    return isinstance(prompt, str) or is_conversation(prompt)


def _is_tokens(prompt: object) -> bool:
    is_row = isinstance(prompt, list | tuple) or (
        isinstance(prompt, np.ndarray) and prompt.ndim == 1
    )
    return is_row and all(
        isinstance(token, int | np.integer) and abs(int(token)) < 2**63
        for token in prompt  # type: ignore[attr-defined]
    )


def _pytorchs_draws(shape: list[int]) -> Any:
    """Those that transformers would sample with, so one torch.manual_seed gives the same tokens."""
    torch = sys.modules["torch"]
    return torch.empty(shape, dtype=torch.float32, device="cpu").exponential_().numpy()


class Generator:
    def __init__(self, core: _core.Package, call: Mapping[str, Any]) -> None:
        self._core = core
        self._call = call
        self._inputs = [name for name, *_ in core.inputs()]
        self._encodes = _ANSWER in self._inputs

    @functools.cached_property
    def _tokenizer(self) -> "Tokenizer":
        from burnish._hub.tokenizer import Tokenizer

        return Tokenizer(_core.side_files(self._core))

    def __call__(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        given = Arguments(self._core, self._call, args, kwargs)
        prompt = given.inputs[self._inputs[0]]
        if self._inputs[0] != _TOKENS or not isinstance(prompt, str | list | tuple):
            return self._from_arrays(given)
        is_one = _is_text(prompt) or _is_tokens(prompt)
        prompts: Any = [prompt] if is_one else prompt
        if all(map(_is_text, prompts)):
            return self._from_texts(given, prompts, is_one)
        if not all(map(_is_tokens, prompts)):
            raise InputError(
                f"the prompt is {prompt!r:.60}.\nGive a string, messages that each have a role, "
                "tokens, or a list of one of those kinds."
            )
        return self._from_lists(given, [list(map(int, own)) for own in prompts], is_one)

    def _from_texts(self, given: Arguments, prompts: Sequence[Any], is_one: bool) -> Any:
        if len(given.inputs) > 1:
            raise InputError(
                f"a prompt of text takes no {list(given.inputs)[1]}.\nLeave it out, or give tokens."
            )
        tokenizer = self._tokenizer
        rows = [tokenizer.encode(own, given.chat, **given.template_variables) for own in prompts]
        loop = self._start(given, rows, is_text=True)
        before = [[] if self._encodes else row for row in rows]
        if given.stream:
            return self._pieces(tokenizer.reader(before[0]), self._stream(given, loop), given.stops)
        answers = self._new_tokens(given, loop)
        texts = [
            tokenizer.reader(before[number * len(rows) // len(answers)])(
                [token for token in tokens if token not in given.stops], True
            )
            for number, tokens in enumerate(answers)
        ]
        return texts[0] if is_one and len(texts) == 1 else texts

    def _from_lists(self, given: Arguments, rows: Rows, is_one: bool) -> Any:
        given.refuse_chat()
        prompts: Arrays | Rows = rows
        if len(given.inputs) > 1:
            prompts = {n: np.atleast_2d(array) for n, array in to_arrays(given.inputs).items()}
        loop = self._start(given, prompts)
        if given.stream:
            return self._stream(given, loop)
        before = loop.prompts()[_ANSWER].tolist() if self._encodes else rows
        answers = self._new_tokens(given, loop)
        whole = [before[n * len(before) // len(answers)] + new for n, new in enumerate(answers)]
        return whole[0] if is_one and len(whole) == 1 else whole

    def _from_arrays(self, given: Arguments) -> Any:
        given.refuse_chat()
        is_torch = is_a(given.inputs[self._inputs[0]], "torch", "Tensor")
        loop = self._start(given, to_arrays(given.inputs), is_torch=is_torch)
        if given.stream:
            return self._stream(given, loop)
        if given.lacking:
            result = self._in_transformers(given, loop)
            return result if is_torch or given.returns_dict else result.numpy()
        as_given = sys.modules["torch"].from_numpy if is_torch else np.asarray
        self._finish(given, loop, as_given)
        answers, known = loop.new_tokens(), self._known(loop)
        added = np.full((len(answers), max(map(len, answers))), given.filler, np.int64)
        for row, tokens in zip(added, answers, strict=True):
            row[: len(tokens)] = tokens
        return as_given(np.hstack([known.repeat(len(answers) // len(known), axis=0), added]))

    def _known(self, loop: _core.Loop) -> Array:
        return loop.prompts()[_ANSWER if self._encodes else _TOKENS]

    def _start(
        self, given: Arguments, prompts: Any, *, is_text: bool = False, is_torch: bool = False
    ) -> _core.Loop:
        """It checks and completes the prompts, also where transformers' loop takes over."""
        draws = _pytorchs_draws if is_torch and given.setting("seed") is None else None
        return _core.start_loop(
            self._core, prompts, given.native_json(), is_text, given.full_logits, draws
        )

    def _finish(self, given: Arguments, loop: _core.Loop, as_given: Any) -> None:
        if given.streamer is None:
            loop.finish()
            return
        if given.beams > 1:
            raise InputError(
                f"num_beams is {given.beams}, and a beam search knows its tokens only at the end.\n"
                "Use a streamer with one beam."
            )
        given.streamer.put(as_given(self._known(loop).repeat(given.returned, axis=0)))
        goes_on = True
        while goes_on:
            tokens, goes_on = loop.step()
            given.streamer.put(as_given(np.array([given.filler if t < 0 else t for t in tokens])))
        given.streamer.end()

    def _new_tokens(self, given: Arguments, loop: _core.Loop) -> Rows:
        if given.returns_dict:
            raise InputError(
                "return_dict_in_generate needs a prompt that is an array.\n"
                "Give a tensor of tokens, or leave it out."
            )
        if not given.lacking:
            self._finish(given, loop, np.asarray)
            return loop.new_tokens()
        rows = self._in_transformers(given, loop)[:, self._known(loop).shape[1] :].tolist()
        ends = (
            next((n + 1 for n, token in enumerate(row) if token in given.stops), None)
            for row in rows
        )
        return [row[:end] for row, end in zip(rows, ends, strict=True)]

    def _in_transformers(self, given: Arguments, loop: _core.Loop) -> Any:
        names = " and ".join(given.lacking)
        require(["torch", "transformers"], f"{names}, which Burnish's loop does not have,", "hub")
        from burnish._package import transformers_loop

        decoder = _core.open_decoder(self._core, given.full_logits)
        arguments = given.for_transformers(loop.max_new_tokens())
        return transformers_loop.generate(self._call, decoder, loop.prompts(), arguments)

    def _stream(self, given: Arguments, loop: _core.Loop) -> Iterator[int]:
        if given.lacking or given.streamer is not None:
            raise Unsupported(
                f"stream=True does not go with {(given.lacking or ['streamer'])[0]}.\n"
                "Leave it out, or give a streamer of transformers instead."
            )
        if (count := len(self._known(loop)) * given.returned) > 1:
            raise InputError(
                f"stream=True gives one sequence, and the call has {count}.\n"
                "Give one prompt, and leave out num_return_sequences."
            )

        def tokens() -> Iterator[int]:
            goes_on = True
            while goes_on:
                newest, goes_on = loop.step()
                yield from newest
            if given.beams > 1:
                yield from loop.new_tokens()[0]

        return tokens()

    @staticmethod
    def _pieces(read: Any, tokens: Iterator[int], stops: Sequence[int]) -> Iterator[str]:
        for token in tokens:
            if token not in stops and (piece := read([token], False)):
                yield piece
        if piece := read([], True):
            yield piece
