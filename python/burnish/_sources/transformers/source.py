"""A model that generates text as the core's source."""

import functools
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
import transformers

from burnish import _core
from burnish._base.framework import Bound, Exporter, Generation
from burnish._base.tensor_info import ValueInfo
from burnish._errors import InputError, Unsupported, first_line
from burnish._package import generation
from burnish._samples.axes import BATCH, TOKENS
from burnish._samples.data import Spooled
from burnish._sources.adapter import Options
from burnish._sources.failures import reason_of
from burnish._sources.prompts import read_prompts
from burnish._sources.torch import devices, weights
from burnish._sources.torch.identity import identity_of
from burnish._sources.torch.quiet import quietly
from burnish._sources.torch.tokenizer import has_vocabulary, save_tokenizer
from burnish._sources.transformers.decoder import SourceDecoder
from burnish._sources.transformers.graphs import Graphs, window_of
from burnish._sources.transformers.runner import TextRunner


def _language_codes(module: Any) -> dict[str, Any]:
    """By name, for the languages that a model of speech has."""
    if not (tokens := getattr(module.generation_config, "lang_to_id", None)):
        return {}
    from transformers.models.whisper.tokenization_whisper import TO_LANGUAGE_CODE

    codes = {name: code for name, code in TO_LANGUAGE_CODE.items() if f"<|{code}|>" in tokens}
    return {"language_codes": codes}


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
        if window := window_of(module):
            self.inputs = [
                ("input_features", "f32", (BATCH, *window)),
                ("transcript", "i64", (BATCH, TOKENS)),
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
        return read_prompts(data)

    def bind(self, samples: _core.Samples) -> Bound:
        module = self._module
        try:
            graphs = Graphs(module)
        except Exception as error:  # A model's own code may raise anything.
            raise Unsupported(
                f"{self.name} cannot be run a step at a time: {reason_of(error)}.\n"
                "To optimize one call of it, name a metric: error, top1 or cosine."
            ) from error
        inputs = self.inputs[:-1]
        if graphs.encoder:
            inputs.append(("decoder_input_ids", "i64", (BATCH, "answer")))
        in_full = json.dumps(dict(self.in_full)) if self.in_full else ""
        return Bound(
            inputs,
            [("logits", "f32", (BATCH, graphs.words))],
            json.dumps(generation.call_of(module) | _language_codes(module)),
            torch.get_num_threads(),
            0,
            [TextRunner(module, place, self.in_full, graphs.windows) for place in devices.places()],
            [
                Exporter(
                    "exported", graphs.write, functools.cache(lambda: identity_of(module, "steps"))
                )
            ],
            self._notes,
            Generation(inputs, functools.partial(SourceDecoder, graphs), in_full),
        )


def open_generator(module: Any, options: Options) -> TextModel:
    if options.dynamic_axes:
        raise InputError("a model that generates text takes any length.\nLeave out dynamic_axes.")
    return TextModel(module)
