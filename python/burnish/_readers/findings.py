"""What a reader guessed or left out, for the user and for the report."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from burnish import _core
from burnish._base.arrays import Arrays
from burnish._errors import warn

_SMALL_SHARE = 0.05


def is_small(lost: int, count: int) -> bool:
    """Whether so few of the samples may be dropped without asking."""
    return lost <= _SMALL_SHARE * count


@dataclass
class Findings:
    notes: list[str] = field(default_factory=list)
    doubts: list[tuple[str, str]] = field(default_factory=list)
    warns: bool = True

    def note(self, warning: str, note: str) -> None:
        """The note goes into the package, so it holds no path and nothing of a sample."""
        if self.warns:
            warn(warning)
        self.notes.append(note)

    def doubt(self, cause: str, step: str, note: str) -> None:
        """As `note`, but nothing lossy is judged on the samples until `step` settles it."""
        self.note(f"{cause}.\n{step}", note)
        self.doubts.append((cause, step))

    def note_unaligned(self, path: Path, recordings: Sequence[Path], seconds: float) -> None:
        if recordings:
            lost = f"{len(recordings)} recordings are over {seconds:g} s, so their transcripts are "
            lost += "not used"
            self.note(f"{path}: {lost}; the first is {recordings[0].name}.", f"{lost}.")

    def attach(
        self, samples: _core.Samples, metric: str = "", targets: Sequence[Arrays] = ()
    ) -> _core.Samples:
        causes = "; ".join(cause for cause, _ in self.doubts)
        steps = " ".join(step for _, step in self.doubts)
        refusal = causes and f"nothing lossy can be judged on these samples: {causes}.\n{steps}"
        return _core.as_read(samples, refusal, self.notes, metric, list(targets))
