"""Models that spell speech frame by frame, and are decoded greedily (CTC)."""

import math
import os
import unicodedata
from collections.abc import Iterator, Mapping
from functools import cached_property
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from burnish import _core
from burnish._base.arrays import LABELS, Array, Arrays
from burnish._errors import InputError, Unsupported
from burnish._hub.config import read_config, sound_settings
from burnish._samples.sound import as_sound, read_sound
from burnish._tasks.runner import Runner
from burnish._tasks.task import Piece, Task, TaskSamples, output_named

if TYPE_CHECKING:
    from burnish._readers.request import Request

_EXTRACTOR = "Wav2Vec2FeatureExtractor"
# Attention's memory grows with the square of the length, so longer recordings go in chunks.
_LONGEST_SECONDS, _CHUNK_SECONDS = 60, 30
_SHORTEST_SECONDS = 0.05
# This share at each end of a chunk only gives context.
_MARGIN = 1 / 6


class Speller(Task):
    @cached_property
    def _features(self) -> dict[str, Any]:
        settings = sound_settings(self.side_files)
        kind = settings.get("feature_extractor_type", _EXTRACTOR)
        if not settings or kind != _EXTRACTOR or len(self.model_inputs) != 1:
            raise Unsupported(
                f"Burnish prepares sound as {_EXTRACTOR} does, for a model with one input. This "
                f"one has {kind if settings else 'no preprocessor_config.json'}, and takes "
                f"{', '.join(map(str, self.model_inputs))}.\nGive its inputs in an .npz."
            )
        return settings

    @cached_property
    def _rate(self) -> int:
        return int(self._features.get("sampling_rate", 16000))

    @cached_property
    def _tokens(self) -> dict[str, int]:
        tokens = read_config(self.side_files, "vocab.json")
        if not tokens or not all(isinstance(number, int) for number in tokens.values()):
            raise Unsupported(
                "the model has no vocab.json with one language's letters.\nPut one beside it."
            )
        return read_config(self.side_files, "added_tokens.json") | tokens

    @cached_property
    def _spelling(self) -> dict[str, Any]:
        return read_config(self.side_files, "tokenizer_config.json")

    @cached_property
    def _space(self) -> str:
        return str(self._spelling.get("word_delimiter_token") or "|")

    def _arrays(self, sound: Array) -> Arrays:
        if self._features.get("do_normalize", True):
            sound = (sound - sound.mean()) / np.sqrt(sound.var() + np.float32(1e-7))
        missing = max(int(_SHORTEST_SECONDS * self._rate) - len(sound), 0)
        return {self.model_inputs[0].name: np.pad(sound.astype(np.float32), (0, missing))[None]}

    def _spelled(self, transcript: str) -> Array:
        """In the model's own case, and without the punctuation that it lacks."""
        numbers = []
        for letter in unicodedata.normalize("NFC", transcript).replace("\u2019", "'"):
            known = [own for own in (letter, letter.upper(), letter.lower()) if own in self._tokens]
            category = unicodedata.category(letter)
            if letter.isspace() or (category == "Pd" and not known):
                numbers.append(self._tokens.get(self._space, -1))
            elif known:
                numbers.append(self._tokens[known[0]])
            elif not category.startswith("P"):
                numbers.append(len(self._tokens) + ord(letter))
        return np.array(numbers, np.int64)

    def samples(self, request: "Request") -> TaskSamples:
        from burnish._readers.transcripts import sampled_recordings, transcripts_of

        files = sampled_recordings(request.path, request.findings)
        texts = transcripts_of(request.path, files) if request.labelled else {}
        targets: list[Arrays] = []
        unaligned = []

        def batches() -> Iterator[Arrays]:
            for file in files:
                sound = read_sound(file, self._rate)
                count = math.ceil(len(sound) / (_CHUNK_SECONDS * self._rate))
                if file in texts and count > 1:
                    unaligned.append(file)
                for part in np.array_split(sound, count):
                    is_labelled = file in texts and count == 1
                    targets.append({LABELS: self._spelled(texts[file])} if is_labelled else {})
                    yield self._arrays(part)

        samples = _core.spool(batches())
        request.findings.note_unaligned(request.path, unaligned, _CHUNK_SECONDS)
        return TaskSamples(samples, targets)

    def inputs(self, request: "Request") -> list[Any]:
        from burnish._readers.transcripts import recordings_in

        return list(recordings_in(request.path))

    def is_single(self, given: Any) -> bool:
        return isinstance(given, str | bytes | os.PathLike | Mapping) or hasattr(given, "shape")

    def _sound(self, given: Any, rate: float | None) -> Array:
        if isinstance(given, str | os.PathLike):
            return read_sound(Path(given), self._rate)
        if isinstance(given, Mapping):
            given, rate = given.get("raw", given.get("array")), given.get("sampling_rate", rate)
        return as_sound(given, rate or self._rate, self._rate)

    def _frames(self, run: Runner, sound: Array, chunk_seconds: float | None) -> Iterator[int]:
        """The best token of each."""
        if not chunk_seconds and len(sound) > _LONGEST_SECONDS * self._rate:
            chunk_seconds = _CHUNK_SECONDS
        hop = math.prod(self.config.get("conv_stride") or [1])
        length, margin = len(sound), 0
        if chunk_seconds:
            length, margin = (
                round(chunk_seconds * self._rate * s / hop) * hop for s in (1, _MARGIN)
            )
        starts = range(0, max(len(sound) - 2 * margin, 1), length - 2 * margin)
        for start in starts:
            chunk = sound[start : start + length]
            (outputs,) = run([self._arrays(chunk)], inputs=1 / len(starts))
            best = output_named(outputs, "logits").argmax(axis=-1)
            frames = round(len(chunk) / hop) if hop > 1 else len(best)
            skipped = round(margin * frames / len(chunk))
            first, end = skipped * (start > 0), frames - skipped if start < starts[-1] else None
            yield from best[first:end].tolist()

    def answers(
        self,
        run: Runner,
        inputs: list[Any],
        /,
        sampling_rate: float | None = None,
        chunk_length_s: float | None = None,
    ) -> list[Any]:
        if chunk_length_s and not chunk_length_s >= 1:
            raise InputError(f"chunk_length_s is {chunk_length_s}.\nGive a second or more.")
        letters = {n: " " if own == self._space else own for own, n in self._tokens.items()}
        letters[self.config.get("pad_token_id", 0)] = ""
        answers = []
        for given in inputs:
            frames = self._frames(run, self._sound(given, sampling_rate), chunk_length_s)
            text = "".join(letters.get(token, "<unk>") for token, _ in groupby(frames)).strip()
            answers.append({"text": text.lower() if self._spelling.get("do_lower_case") else text})
        return answers

    def pieces(self, answer: Any) -> list[Piece]:
        return [Piece(word) for word in answer["text"].split()]
