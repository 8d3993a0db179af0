"""A package's `transcribe`: a recording becomes features, and the core does the rest."""

import functools
import json
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from burnish import _core
from burnish._errors import InputError
from burnish._package.generate_arguments import plain
from burnish._samples.data import is_path

if TYPE_CHECKING:
    from burnish._hub.log_mel import LogMel
    from burnish._hub.tokenizer import Tokenizer


class Transcriber:
    def __init__(self, core: _core.Package) -> None:
        self._core = core

    @functools.cached_property
    def _readers(self) -> tuple["LogMel", "Tokenizer"]:
        from burnish._hub.log_mel import LogMel
        from burnish._hub.tokenizer import Tokenizer

        window, side_files = _core.sound_window(self._core), _core.side_files(self._core)
        return LogMel(side_files, window), Tokenizer(side_files)

    def __call__(
        self,
        recording: Any,
        rate: float | None,
        opening: tuple[str | None, str | None, bool],
        settings: Mapping[str, Any],
    ) -> dict[str, Any]:
        """`opening` has the language, the task, and whether timestamps are wanted."""
        from burnish._samples.sound import as_sound, read_sound

        log_mel, tokenizer = self._readers
        if not is_path(recording):
            sound = as_sound(recording, log_mel.rate if rate is None else rate, log_mel.rate)
        elif rate is None:
            sound = read_sound(Path(recording), log_mel.rate)
        else:
            raise InputError("a file has its own rate.\nLeave out sampling_rate.")
        language, task, timestamps = opening
        record = _core.transcribe(
            self._core,
            {"features": log_mel(sound)},
            str(language or ""),
            str(task or ""),
            bool(timestamps),
            json.dumps({name: plain(value) for name, value in settings.items()}),
            tokenizer,
        )
        return dict(json.loads(record))
