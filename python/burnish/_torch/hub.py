"""Hub models of timm, transformers and sentence-transformers, with what preprocessing needs."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch

from burnish import _core
from burnish._batches.axes import BATCH, TOKEN_INPUTS, TOKENS
from burnish._calls import Parameters
from burnish._config import default_metric
from burnish._errors import Error, RuntimeFailure, Unsupported, warn
from burnish._framework import Bound, FoundModel, Framework, ValueInfo
from burnish._source import generates_text
from burnish._torch.flat import reason_of
from burnish._torch.model import TorchModel
from burnish._torch.quiet import quietly

SideFiles = dict[str, Path]


def _source(
    module: torch.nn.Module, name: str, inputs: list[ValueInfo] | None = None
) -> TorchModel:
    return TorchModel(module, name=f"hf:{name}", owned=True, inputs=inputs)


def _open_timm(
    name: str, config: Mapping[str, Any], side_files: SideFiles, folder: Path
) -> FoundModel:
    import timm

    module = timm.create_model(f"hf-hub:{name}", pretrained=True)
    return timm_model(module, name, config, side_files, folder)


def timm_model(
    module: Any, name: str, config: Mapping[str, Any], side_files: SideFiles, folder: Path
) -> FoundModel:
    import timm.data

    # Early repositories have the settings at the top level, or rely on timm's defaults.
    settings = module.pretrained_cfg | timm.data.resolve_model_data_config(module)  # type: ignore[attr-defined, no-untyped-call]
    keys = ("input_size", "interpolation", "mean", "std", "crop_pct", "crop_mode")
    resolved = {**config, "pretrained_cfg": {key: settings[key] for key in keys}}
    side_files["config.json"] = folder / "config.json"
    side_files["config.json"].write_text(json.dumps(resolved))

    subset = timm.data.infer_imagenet_subset(module)  # type: ignore[attr-defined]
    if subset and not config.get("label_names"):
        info = timm.data.ImageNetInfo(subset)  # type: ignore[attr-defined]
        lines = (f"{n} {info.label_name_to_description(n, True)}\n" for n in info.label_names())  # type: ignore[no-untyped-call]
        side_files["classes.txt"] = folder / "classes.txt"
        side_files["classes.txt"].write_text("".join(lines), encoding="utf-8")
    image = (Parameters.of(module).named[0], "f32", (BATCH, *settings["input_size"]))
    metric = "top1" if module.num_classes else "cosine"
    return FoundModel(_source(module, name, [image]), side_files, metric)


def _token_inputs(
    tokenizer: Any, takes: list[str], folder: Path
) -> tuple[list[ValueInfo], SideFiles]:
    """Many repositories hold only a vocabulary, from which transformers builds the tokenizer."""
    names = [n for n in TOKEN_INPUTS if n in tokenizer.model_input_names and n in takes]
    side_files = {name: folder / name for name in ("tokenizer.json", "tokenizer_config.json")}
    tokenizer.backend_tokenizer.save(str(side_files["tokenizer.json"]))
    limit = {"model_max_length": tokenizer.model_max_length}
    side_files["tokenizer_config.json"].write_text(json.dumps(limit))
    return [(name, "i64", (BATCH, TOKENS)) for name in names], side_files


def _open_transformers(
    name: str, config: Mapping[str, Any], side_files: SideFiles, folder: Path
) -> FoundModel:
    import transformers

    architecture = next(iter(config.get("architectures") or []), "AutoModel")
    if architecture == "T5WithLMHeadModel":
        architecture = "T5ForConditionalGeneration"
    if not hasattr(transformers, architecture):
        raise Unsupported(
            f"'{name}' is a {architecture}, which transformers {transformers.__version__} lacks.\n"
            "Upgrade transformers, or load the model in a function and give file.py:function."
        )
    kind = getattr(transformers, architecture)
    reads = getattr(kind, "main_input_name", "input_ids")
    if config.get("is_encoder_decoder") and "Generation" in architecture and reads != "input_ids":
        raise Unsupported(
            f"'{name}' generates text from {reads}, and Burnish only from text.\n"
            "Optimize its parts from Python, with burnish.wrap."
        )
    module = kind.from_pretrained(name, dtype=torch.float32)
    return transformers_model(module, name, config, side_files, folder)


class _OnlyGenerates:
    """An encoder-decoder has no one call that text could be the samples of."""

    def __init__(self, generator: Framework) -> None:
        self.name = generator.name
        self.inputs = generator.inputs
        self.optional_inputs = generator.optional_inputs

    def bind(self, samples: _core.Samples) -> Bound:
        raise Unsupported(
            f"{self.name} generates text in a loop, and this is for one call.\n"
            "Use optimize or bench, and name no metric."
        )


def transformers_model(
    module: Any, name: str, config: Mapping[str, Any], side_files: SideFiles, folder: Path
) -> FoundModel:
    import transformers

    module.config.use_cache = False
    inputs: list[ValueInfo] | None = None
    if module.main_input_name == "input_ids":
        tokenizer = transformers.AutoTokenizer.from_pretrained(name)
        inputs, tokenizer_files = _token_inputs(tokenizer, Parameters.of(module).named, folder)
        side_files |= tokenizer_files
    elif module.main_input_name == "pixel_values":
        # The preprocessor's size may differ from the one in the model's own settings.
        inputs = [("pixel_values", "f32", (BATCH, config.get("num_channels", 3), None, None))]
    if not generates_text(module):
        return FoundModel(_source(module, name, inputs), side_files, default_metric(config))
    from burnish._text.source import TextModel

    generator = TextModel(module, name=f"hf:{name}", owned=True)
    encodes = module.config.is_encoder_decoder
    one_call = _OnlyGenerates(generator) if encodes else _source(module, name, inputs)
    return FoundModel(one_call, side_files, generator=generator)


class Embedder(torch.nn.Module):
    """A SentenceTransformer takes and returns one dict, with all that it computed on the way."""

    def __init__(self, model: torch.nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(
        self,
        input_ids: torch.Tensor,
        attention_mask: torch.Tensor,
        token_type_ids: torch.Tensor | None = None,
    ) -> dict[str, torch.Tensor]:
        features = {"input_ids": input_ids, "attention_mask": attention_mask}
        if token_type_ids is not None:
            features["token_type_ids"] = token_type_ids
        return {"sentence_embedding": self.model(features)["sentence_embedding"]}


def _open_sentence_transformers(
    name: str, config: Mapping[str, Any], side_files: SideFiles, folder: Path
) -> FoundModel:
    import sentence_transformers

    model = sentence_transformers.SentenceTransformer(name, device="cpu")
    module = Embedder(model)
    inputs, tokenizer_files = _token_inputs(model.tokenizer, Parameters.of(module).named, folder)
    return FoundModel(_source(module, name, inputs), side_files | tokenizer_files, "cosine")


_OPENERS = {
    "timm": _open_timm,
    "transformers": _open_transformers,
    "sentence_transformers": _open_sentence_transformers,
}


def open_model(
    library: str, name: str, config: Mapping[str, Any], side_files: SideFiles, folder: Path
) -> FoundModel:
    try:
        with quietly():
            found = _OPENERS[library](name, config, dict(side_files), folder)
    except Error:
        raise
    except Exception as error:  # The libraries' errors have no common base.
        raise RuntimeFailure(
            f"{library} cannot load '{name}': {reason_of(error)}.\n"
            "Check the network, or load the model in a function and give file.py:function."
        ) from error
    prompts = side_files.get("config_sentence_transformers.json")
    if prompts and json.loads(prompts.read_bytes()).get("default_prompt_name"):
        warn(f"'{name}' puts a prompt before each text. Burnish does not: put it in the samples.")
    return found
