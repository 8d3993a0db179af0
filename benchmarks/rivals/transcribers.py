"""The contenders of the speech benchmark. Each is opened in a process of its own."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import burnish

TRANSFORMERS, FASTER_WHISPER = "transformers", "faster-whisper int8"
RATE = 16000
# From the sound and the number of beams to the text.
Transcriber = Callable[[Any, int], str]


def convert(hub_name: str, folder: Path) -> None:
    from ctranslate2.converters import TransformersConverter

    if not (folder / "ctranslate2" / "model.bin").exists():
        files = ["tokenizer.json", "preprocessor_config.json"]
        converter = TransformersConverter(hub_name, copy_files=files)
        converter.convert(str(folder / "ctranslate2"), quantization="int8", force=True)


def _source(hub_name: str, threads: int) -> Transcriber:
    import torch
    import transformers

    torch.set_num_threads(threads)
    model = transformers.AutoModelForSpeechSeq2Seq.from_pretrained(hub_name, dtype="float32")
    processor = transformers.AutoProcessor.from_pretrained(hub_name)

    def transcribe(sound: Any, beams: int) -> str:
        features = processor(sound, sampling_rate=RATE, return_tensors="pt")
        tokens = model.generate(**features, language="en", num_beams=beams)
        return processor.batch_decode(tokens, skip_special_tokens=True)[0]

    return transcribe


def _faster_whisper(folder: Path, threads: int) -> Transcriber:
    """At its fastest: with no timestamps, and no second try at a higher temperature."""
    from faster_whisper import WhisperModel

    model = WhisperModel(str(folder / "ctranslate2"), compute_type="int8", cpu_threads=threads)

    def transcribe(sound: Any, beams: int) -> str:
        segments, _ = model.transcribe(
            sound, language="en", beam_size=beams, temperature=0, without_timestamps=True
        )
        return "".join(segment.text for segment in segments)

    return transcribe


def open_transcriber(kind: str, hub_name: str, folder: Path, threads: int) -> Transcriber:
    if kind == TRANSFORMERS:
        return _source(hub_name, threads)
    if kind == FASTER_WHISPER:
        return _faster_whisper(folder, threads)
    package = burnish.load(folder / "package")
    return lambda sound, beams: package.transcribe(sound, language="en", num_beams=beams)
