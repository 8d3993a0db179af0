"""Models of timm, transformers and sentence-transformers, with what preprocessing needs."""

import functools
import json
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from burnish import _core
from burnish._base.calls import Parameters
from burnish._base.framework import Bound, FoundModel, Framework
from burnish._base.tensor_info import ValueInfo
from burnish._errors import Error, InputError, RuntimeFailure, Unsupported
from burnish._hub.config import default_metric, read_config
from burnish._hub.sentences import sentences_of
from burnish._hub.side_files import SETTINGS, TOKENIZER, SideFiles, side_files_of
from burnish._hub.stores import Repository, Store
from burnish._samples.axes import BATCH
from burnish._sources.failures import reason_of
from burnish._sources.pretrained.checkpoint import load_whole
from burnish._sources.source import FrameworkSource
from burnish._sources.table import generates_text
from burnish._sources.torch.adapter import open_module
from burnish._sources.torch.quiet import quietly
from burnish._sources.torch.tokenizer import has_vocabulary, save_tokenizer, token_inputs

_PROMPTS = ("input_ids", "input_features")


def _source(
    module: torch.nn.Module, name: str, inputs: list[ValueInfo] | None = None
) -> FrameworkSource:
    return open_module(module, name=name, owned=True, inputs=inputs)


def _open_timm(
    store: Store, config: Mapping[str, Any], side_files: SideFiles, folder: Path
) -> FoundModel:
    import timm

    saved = config.get("num_classes", config.get("pretrained_cfg", {}).get("num_classes"))
    built = (config.get("model_args") or {}).get("num_classes")
    if built and saved not in (None, built):
        raise InputError(
            f"the checkpoint of {store.name} has {saved} classes and its model_args {built}, so "
            "the classifier would be random.\nCorrect config.json, or save the model again."
        )
    place = f"local-dir:{store.location}"
    if isinstance(store, Repository):
        place = f"hf-hub:{store.location}@{store.revision}"
    module = timm.create_model(place, pretrained=True)
    return timm_model(module, store.name, config, side_files, folder)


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
    metric = default_metric({"architecture": name, "num_classes": module.num_classes})
    return FoundModel(_source(module, name, [image]), side_files, metric)


def _open_transformers(
    store: Store, config: Mapping[str, Any], side_files: SideFiles, folder: Path
) -> FoundModel:
    import transformers

    architecture = next(iter(config.get("architectures") or []), "AutoModel")
    if architecture == "T5WithLMHeadModel":
        architecture = "T5ForConditionalGeneration"
    if not hasattr(transformers, architecture):
        raise Unsupported(
            f"{store.name} is a {architecture}, which transformers {transformers.__version__} "
            "lacks.\nUpgrade transformers, or load the model in a function and give "
            "file.py:function."
        )
    kind = getattr(transformers, architecture)
    reads = getattr(kind, "main_input_name", "input_ids")
    answers = config.get("is_encoder_decoder") and "Generation" in architecture
    module = load_whole(kind, store) if not answers or reads in _PROMPTS else None
    if answers and not generates_text(module):
        raise Unsupported(
            f"{store.name} generates text from {reads}. Burnish does so from text, and from sound "
            "if the generation config has no_timestamps_token_id, as Whisper's does.\n"
            "Give it such a config, or optimize its parts from Python, with burnish.wrap."
        )
    return transformers_model(module, store, config, side_files, folder)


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


def _own_tokenizer(store: Store) -> Any:
    """None if the model was saved without one, as a trainer's checkpoints often are."""
    import transformers

    try:
        tokenizer = transformers.AutoTokenizer.from_pretrained(store.location, **store.loading())
    except (OSError, ValueError, TypeError):
        if store.fetch("tokenizer_config.json") or store.fetch("tokenizer.json"):
            raise
        return None
    return tokenizer if has_vocabulary(tokenizer) else None


def _give_only_boxes(module: Any) -> None:
    """A detector also returns its hidden states, which would have to hold the budget too."""
    kind = type(module)

    @functools.wraps(kind.forward)
    def forward(self: Any, *args: Any, **kwargs: Any) -> Any:
        result = kind.forward(self, *args, **kwargs)
        return type(result)(logits=result.logits, pred_boxes=result.pred_boxes)

    module.__class__ = type(
        kind.__name__, (kind,), {"forward": forward, "__module__": kind.__module__}
    )


def transformers_model(
    module: Any, store: Store, config: Mapping[str, Any], side_files: SideFiles, folder: Path
) -> FoundModel:
    module.config.use_cache = False
    inputs: list[ValueInfo] | None = None
    if module.main_input_name == "input_ids":
        given = ["input_ids", "attention_mask"]
        if (tokenizer := _own_tokenizer(store)) is not None:
            given = tokenizer.model_input_names
            side_files |= save_tokenizer(tokenizer, folder)
        elif config.get("type_vocab_size", 0) > 1:
            given.append("token_type_ids")
        inputs = token_inputs(given, Parameters.of(module).named)
    elif generates_text(module) and (tokenizer := _own_tokenizer(store)) is not None:
        side_files |= save_tokenizer(tokenizer, folder)
    elif module.main_input_name == "pixel_values":
        # The preprocessor's size may differ from the one in the model's own settings.
        inputs = [("pixel_values", "f32", (BATCH, config.get("num_channels", 3), None, None))]
        if type(module).__name__.endswith("ForObjectDetection"):
            _give_only_boxes(module)
    elif module.main_input_name == "input_values":
        inputs = [("input_values", "f32", (BATCH, None))]
        side_files |= side_files_of(store, "", [TOKENIZER])
    if not generates_text(module):
        return FoundModel(_source(module, store.name, inputs), side_files, default_metric(config))
    from burnish._sources.transformers.source import TextModel

    generator = TextModel(module, name=store.name, owned=True)
    encodes = module.config.is_encoder_decoder
    one_call = _OnlyGenerates(generator) if encodes else _source(module, store.name, inputs)
    return FoundModel(one_call, side_files, generator=generator)


def _open_sentence_transformers(
    store: Store, config: Mapping[str, Any], side_files: SideFiles, folder: Path
) -> FoundModel:
    from burnish._sources.pretrained.embedder import open_embedder

    sentences = sentences_of(store)
    assert sentences is not None
    module = open_embedder(store, sentences)
    tokenizer = module.model.tokenizer
    lowers = bool(getattr(module.model[0], "do_lower_case", False))
    side_files |= save_tokenizer(tokenizer, folder, was_changed=lowers)
    inputs = token_inputs(tokenizer.model_input_names, Parameters.of(module).named)
    if not all(getattr(step, "include_prompt", True) for step in module.model.children()):
        side_files["preprocessing.json"] = folder / "preprocessing.json"
        side_files["preprocessing.json"].write_text(json.dumps({"pooling_skips_prompt": True}))
    metric = "cosine"
    if sentences.kind == "CrossEncoder":
        metric = "top1" if default_metric(config) == "top1" else ""
    source = _source(module, store.name, inputs)
    return FoundModel(source, side_files, metric, notes=sentences.notes())


_OPENERS = {
    "timm": _open_timm,
    "transformers": _open_transformers,
    "sentence_transformers": _open_sentence_transformers,
}


def open_model(store: Store, library: str, subfolder: str, scratch: Path) -> FoundModel:
    """`subfolder` has the weights."""
    side_files = side_files_of(store, subfolder, SETTINGS)
    config = read_config(side_files, "config.json")
    try:
        with quietly():
            found = _OPENERS[library](store, config, side_files, scratch)
    except Error:
        raise
    except Exception as error:  # The libraries' errors have no common base.
        check = "the network" if isinstance(store, Repository) else "its files"
        raise RuntimeFailure(
            f"{library} cannot load {store.name}: {reason_of(error)}.\n"
            f"Check {check}, or load the model in a function and give file.py:function."
        ) from error
    return replace(found, notes=store.notes() + found.notes)
