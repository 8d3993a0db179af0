"""A package run on many samples: sorted by length, padded and in batches."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from burnish._base.arrays import Arrays
from burnish._base.tensor_info import TensorInfo

# Beyond so many tokens, a batch's values no longer stay in the processor's cache.
_MOST_TOKENS = 1024
# One more call costs about as much as so many tokens of padding.
_MOST_PADDING = 32
_PADDING_TOLERANCE = 1e-3
# A check with less padding than this holds only for its own samples.
_TELLING_PADDING = 1.5


def _length(sample: Arrays) -> int:
    return int(next(iter(sample.values())).shape[-1])


def _joined(samples: Sequence[Arrays], padding: Mapping[str, int]) -> Arrays:
    """The first is the longest."""
    if len(samples) == 1:
        return samples[0]
    batch = {}
    for name, first in samples[0].items():
        batch[name] = np.full((len(samples), *first.shape[1:]), padding.get(name, 0), first.dtype)
        for row, sample in zip(batch[name], samples, strict=True):
            row[..., : sample[name].shape[-1]] = sample[name][0]
    return batch


@dataclass
class Runner:
    inputs: Sequence[TensorInfo]
    run: Callable[[Arrays], Arrays]
    variant_for: Callable[[Arrays], int] = lambda _: 0
    batch_size: int = 32
    advance: Callable[[float], object] = lambda _: None
    """Is told how many more inputs are done."""
    _padding_checks: list[bool] = field(default_factory=list)

    def __call__(
        self,
        samples: Sequence[Arrays],
        padding: Mapping[str, int] | None = None,
        inputs: float | None = None,
    ) -> list[Arrays]:
        """Each sample's outputs, without their batch axis, from arrays with a first axis of 1.

        Samples of different lengths share a batch only if there is `padding`, by the input's
        name. They stand for so many `inputs`, if not one each.
        """
        results: list[Arrays] = [{}] * len(samples)
        pads = padding is not None and self._ignores_padding(samples, padding)
        for places in self._batches(samples, pads, self._fixed_rows() or self.batch_size):
            rows = [samples[place] for place in places]
            for place, outputs in zip(places, self._run_rows(rows, padding or {}), strict=True):
                results[place] = outputs
            self.advance(len(places) * (inputs or len(samples)) / len(samples))
        return results

    def _run_rows(self, rows: list[Arrays], padding: Mapping[str, int]) -> list[Arrays]:
        fixed = self._fixed_rows()
        batch = _joined(rows + rows[-1:] * (fixed - len(rows)), padding)
        # A winner that was verified only on single samples is still faster than the next.
        if rows[1:] and not fixed and self.variant_for(batch) > self.variant_for(rows[0]):
            return [self._run_rows([row], padding)[0] for row in rows]
        outputs, count = self.run(batch).items(), (max(len(rows), fixed),)
        return [
            {name: array[row] if array.shape[:1] == count else array for name, array in outputs}
            for row in range(len(rows))
        ]

    def _ignores_padding(self, samples: Sequence[Arrays], padding: Mapping[str, int]) -> bool:
        """A model may take a mask and still pool over its padding, which the gate never saw."""
        if self._padding_checks or len(samples) < 2 or self._fixed_rows() == 1:
            return all(self._padding_checks)
        shortest, longest = min(samples, key=_length), max(samples, key=_length)
        if _length(shortest) == _length(longest):
            return True
        (alone,), (_, padded) = (
            self._run_rows(rows, padding) for rows in ([shortest], [longest, shortest])
        )
        is_same = all(
            np.linalg.norm(
                np.subtract(padded[name][tuple(map(slice, own.shape))], own, dtype=float)
            )
            <= _PADDING_TOLERANCE * max(float(np.linalg.norm(own)), 1)
            for name, own in alone.items()
        )
        if not is_same or _length(longest) >= _TELLING_PADDING * _length(shortest):
            self._padding_checks.append(is_same)
        return is_same

    def _fixed_rows(self) -> int:
        first = (self.inputs[0].shape or (None,))[0]
        return first if isinstance(first, int) else 0

    def _batches(self, samples: Sequence[Arrays], pads: bool, rows: int) -> Iterator[list[int]]:
        lengths = [_length(sample) for sample in samples]
        batch: list[int] = []
        padding = 0
        for place in sorted(range(len(samples)), key=lengths.__getitem__, reverse=True):
            longest = lengths[batch[0]] if batch else 0
            tokens = (len(batch) + 1) * longest
            padding += max(longest - lengths[place], 0)
            is_full = len(batch) == rows or (
                not self._fixed_rows() and (tokens > _MOST_TOKENS or padding > _MOST_PADDING)
            )
            if batch and (is_full or (not pads and lengths[place] < longest)):
                yield batch
                batch, padding = [], 0
            batch.append(place)
        if batch:
            yield batch
