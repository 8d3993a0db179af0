"""The models that `bench` knows by a short name."""

import contextlib
import json
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from burnish._base.framework import FoundModel, NamedModel
from burnish._base.imports import require
from burnish._errors import Error, InputError, RuntimeFailure, first_line
from burnish._hub.side_files import SETTINGS, side_files_of
from burnish._hub.stores import Store, store_of
from burnish._sources.pretrained.models import open_pytorch

_BEAM_SEARCH = {"min_new_tokens": 100, "max_new_tokens": 200, "num_beams": 4}


@dataclass(frozen=True)
class _Entry:
    dataset: str
    library: str
    architecture: str
    """timm's name for it, a class of transformers, or a maker in `untrained`."""
    pretrained: str = ""
    settings_from: str = ""
    """The hub model whose settings serve random weights, if not `pretrained`."""


_MODELS = {
    "resnet": _Entry("imagenet", "timm", "resnet18", "timm/resnet18.a1_in1k"),
    "mobilenet": _Entry(
        "imagenet", "timm", "mobilenetv3_large_100", "timm/mobilenetv3_large_100.ra_in1k"
    ),
    "swin_t": _Entry(
        "imagenet",
        "timm",
        "swin_tiny_patch4_window7_224",
        "timm/swin_tiny_patch4_window7_224.ms_in1k",
    ),
    "vit": _Entry(
        "imagenet", "transformers", "ViTForImageClassification", "google/vit-base-patch16-224"
    ),
    "fcn": _Entry("imagenet", "untrained", "fcn"),
    "cnn": _Entry("imagenet", "untrained", "cnn"),
    "rnn": _Entry("imagenet", "untrained", "Recurrent"),
    "bert": _Entry(
        "imdb",
        "transformers",
        "BertForSequenceClassification",
        "textattack/bert-base-uncased-imdb",
        "google-bert/bert-base-uncased",
    ),
    "t5": _Entry("imdb", "transformers", "T5ForConditionalGeneration", "google-t5/t5-base"),
    "gptneo": _Entry("imdb", "transformers", "GPTNeoForCausalLM", "EleutherAI/gpt-neo-125m"),
}


def _store(name: str) -> Store:
    """A folder comes before the hub's model of that name, as in `from_pretrained`."""
    return store_of(name if name.startswith("hf:") or Path(name).is_dir() else f"hf:{name}")[0]


def _pretrained(hub_name: str, folder: Path) -> FoundModel:
    advice = "Give another as --pretrained-model-name, or time it with --random-weights."
    try:
        found = open_pytorch(_store(hub_name), folder)
    except (InputError, RuntimeFailure) as error:
        raise type(error)(f"{first_line(error)}.\n{advice}") from error
    if found is None:
        raise InputError(f"the weights of '{hub_name}' cannot be had.\n{advice}")
    return found


def _random(name: str, entry: _Entry, pretrained: str, folder: Path) -> FoundModel:
    import timm
    import transformers

    from burnish._sources.pretrained import libraries, untrained

    module: Any
    if entry.library == "transformers":
        origin = _store(pretrained or entry.settings_from or entry.pretrained)
        side_files = side_files_of(origin, "", SETTINGS)
        config = transformers.AutoConfig.from_pretrained(origin.location, **origin.loading())
        config.architectures = [entry.architecture]
        module = getattr(transformers, entry.architecture)(config)
        side_files["config.json"] = folder / "config.json"
        side_files["config.json"].write_text(config.to_json_string())
        settings = json.loads(config.to_json_string())
        return libraries.transformers_model(module, origin, settings, side_files, folder)
    if entry.library == "timm":
        module = timm.create_model(entry.architecture)
    else:
        module = getattr(untrained, entry.architecture)()
        module.pretrained_cfg, module.num_classes = {}, 1000
    return libraries.timm_model(module, name, {"architecture": entry.architecture}, {}, folder)


def _seeded(name: str, entry: _Entry, pretrained: str, folder: Path) -> FoundModel:
    import torch

    from burnish._sources.torch.quiet import quietly

    try:
        with quietly(), torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(0)
            return _random(name, entry, pretrained, folder)
    except Error:
        raise
    except Exception as error:  # The libraries' errors have no common base.
        raise RuntimeFailure(
            f"'{name}' cannot be built: {first_line(error)}.\n"
            "Check the network: its settings and tokenizer come from the hub."
        ) from error


def open_named(name: str, pretrained: str, random: bool, folder: Path) -> NamedModel:
    entry = _MODELS.get(name.replace("-", "_"))
    if entry is None:
        raise InputError(
            f"there is no file or short name '{name}'.\nChoose from {', '.join(_MODELS)}, or give "
            "a path or hf:owner/name."
        )
    if pretrained and (not entry.pretrained or (random and entry.library == "timm")):
        raise InputError(
            f"'{name}' with random weights takes nothing from '{pretrained}'.\n"
            "Leave out --pretrained-model-name."
        )
    require(["torch", "timm", "transformers"], f"the model '{name}'", "hub")
    trained = bool(entry.pretrained) and not random
    with contextlib.redirect_stdout(sys.stderr):
        if trained:
            found = _pretrained(pretrained or entry.pretrained, folder)
        else:
            found = _seeded(name, entry, pretrained, folder)
    if generator := found.generator:
        generator.in_full = _BEAM_SEARCH  # type: ignore[attr-defined]
    return NamedModel(found, entry.dataset, trained)
