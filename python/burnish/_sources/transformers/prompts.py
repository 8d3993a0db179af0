"""Prompts with their continuations, as the engine's gate takes them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from burnish._base.arrays import UNNAMED, Array, Arrays, described
from burnish._errors import InputError
from burnish._sources.torch.flat import true_float32
from burnish._sources.torch.quiet import quietly
from burnish._sources.transformers.graphs import Graphs

ENDED = -1
_ROWS = 16
# Batches are padded, so every fourth sample is too.
PADDING = 3
_PADDED_EVERY = 4


@dataclass(frozen=True)
class Prompt:
    tokens: Array
    continuation: Array | None


@dataclass(frozen=True)
class Vocabulary:
    words: int
    pad: int
    ends: Sequence[int]
    start: int | None
    """The first token of an encoder-decoder's answer."""

    @staticmethod
    def of(module: Any, words: int) -> "Vocabulary":
        settings = module.generation_config
        ends = [int(end) for end in np.ravel(settings.eos_token_id) if end is not None]
        start = None
        if module.config.is_encoder_decoder:
            starts = (settings.decoder_start_token_id, settings.bos_token_id, 0)
            start = next(token for token in starts if token is not None)
        pads = (settings.pad_token_id, *ends, 0)
        return Vocabulary(
            words, next(p for p in pads if p is not None and 0 <= p < words), ends, start
        )


def prompt_of(sample: Mapping[str, Array], follows: str | None, number: int, words: int) -> Prompt:
    """Without its padding. `follows` names the array of its continuation."""
    tokens = sample.get("input_ids", sample.get(UNNAMED))
    if tokens is None or tokens.ndim != 1 or tokens.dtype.kind not in "iu":
        raise InputError(
            f"prompt {number} has no row of tokens named 'input_ids'; found {described(sample)}.\n"
            "Give texts, or batches as a tokenizer returns them."
        )
    if "attention_mask" in sample:
        tokens = tokens[sample["attention_mask"] != 0]
    following = sample[follows][sample[follows] >= 0] if follows else tokens[:0]
    both = np.concatenate([tokens, following])
    if tokens.size == 0 or both.min() < 0 or both.max() >= words:
        fault = f"tokens from {both.min()} to {both.max()}" if tokens.size else "no token"
        raise InputError(
            f"prompt {number} has {fault}, and the model has {words} words.\n"
            "Give prompts from the model's own tokenizer."
        )
    return Prompt(tokens.astype(np.int64), following.astype(np.int64) if following.size else None)


def _padded(rows: Sequence[Array], length: int, vocabulary: Vocabulary) -> Arrays:
    """A causal model continues from the end, so its padding comes first."""
    tokens = np.full((len(rows), length), vocabulary.pad, np.int64)
    mask = np.zeros_like(tokens)
    for number, row in enumerate(rows):
        place = slice(length - len(row), None) if vocabulary.start is None else slice(len(row))
        tokens[number, place], mask[number, place] = row, 1
    return {"input_ids": tokens, "attention_mask": mask}


def _continue(
    graphs: Graphs,
    vocabulary: Vocabulary,
    prompts: Sequence[Prompt],
    length: int,
    generator: torch.Generator,
) -> tuple[Array, Array]:
    rows = [prompt.tokens for prompt in prompts]
    tokens, mask = map(torch.from_numpy, _padded(rows, max(map(len, rows)), vocabulary).values())
    cross = graphs.encoder(tokens, mask) if graphs.encoder else ()
    if vocabulary.start is not None:
        tokens = torch.full((len(rows), 1), vocabulary.start)
    following, choices = (np.full((len(rows), length), ENDED, np.int64) for _ in range(2))
    going = np.ones(len(rows), bool)
    past: list[torch.Tensor] = []
    for step in range(length):
        logits, *past = graphs.step(tokens, mask, *cross, *past)
        drawn = torch.multinomial(logits.softmax(-1), 1, generator=generator)[:, 0].numpy()
        ends = np.isin(drawn, vocabulary.ends)
        for row, prompt in enumerate(prompts):
            if (given := prompt.continuation) is not None and going[row]:
                drawn[row], ends[row] = given[step], step + 1 == len(given)
        following[going, step] = drawn[going]
        choices[going, step] = logits.argmax(-1).numpy()[going]
        going &= ~ends
        if not going.any():
            break
        tokens = torch.from_numpy(drawn[:, None])
        if not graphs.encoder:
            mask = torch.nn.functional.pad(mask, (0, 1), value=1)
    return following, choices


def continued(
    graphs: Graphs, vocabulary: Vocabulary, prompts: Sequence[Prompt], length: int, seed: int
) -> Iterator[Arrays]:
    """A batch of one for each prompt.

    A missing continuation is drawn from the model's whole distribution. On such text no other
    model can expect a lower perplexity, as a sharper one could on greedy text.
    """
    generator = torch.Generator().manual_seed(seed)
    order = sorted(range(len(prompts)), key=lambda index: len(prompts[index].tokens))
    following, choices = (np.empty((len(prompts), length), np.int64) for _ in range(2))
    with quietly(), true_float32():
        for first in range(0, len(order), _ROWS):
            rows = order[first : first + _ROWS]
            following[rows], choices[rows] = _continue(
                graphs, vocabulary, [prompts[row] for row in rows], length, generator
            )
    for index, prompt in enumerate(prompts):
        padding = PADDING if (index + 1) % _PADDED_EVERY == 0 else 0
        sample = _padded([prompt.tokens], len(prompt.tokens) + padding, vocabulary)
        if vocabulary.start is not None:
            sample["decoder_input_ids"] = np.array([[vocabulary.start]], np.int64)
        yield sample | {"continuation": following[[index]], "choices": choices[[index]]}
