"""A hub model's JSON files."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from burnish._errors import damaged


def read_config(side_files: Mapping[str, Path], name: str) -> dict[str, Any]:
    """The settings in a side file; none if the model has no such file."""
    if name not in side_files:
        return {}
    try:
        settings = json.loads(side_files[name].read_bytes())
    except (OSError, ValueError) as error:
        raise damaged(f"the model's {name} cannot be read", error) from error
    return settings if isinstance(settings, dict) else {}


def architecture_of(config: Mapping[str, Any]) -> str:
    """The class of transformers that saved the model, or ""."""
    return str(next(iter(config.get("architectures") or []), ""))


def default_prompt(settings: Mapping[str, Any]) -> str:
    """What sentence-transformers puts before each text."""
    return str((settings.get("prompts") or {}).get(settings.get("default_prompt_name")) or "")


def sound_settings(side_files: Mapping[str, Path]) -> dict[str, Any]:
    """Those of the model's feature extractor; none if it has none."""
    nested = read_config(side_files, "processor_config.json").get("feature_extractor")
    return nested or read_config(side_files, "preprocessor_config.json")


def embeds_sentences(side_files: Mapping[str, Path]) -> bool:
    """A cross-encoder has a sentence transformer's files too."""
    if not side_files.keys() & {"sentence_bert_config.json", "config_sentence_transformers.json"}:
        return False
    kind = read_config(side_files, "config_sentence_transformers.json").get("model_type")
    names = read_config(side_files, "config.json").get("architectures") or []
    scores = any(str(name).endswith("ForSequenceClassification") for name in names)
    return kind != "CrossEncoder" and (bool(kind) or not scores)


def default_metric(config: Mapping[str, Any]) -> str:
    """For a model of transformers or timm, or "" to leave the choice to the core."""
    if "architecture" in config and "num_classes" in config:
        return {0: "cosine", 1: ""}.get(config["num_classes"], "top1")
    architecture = architecture_of(config)
    if re.search(r"For\w*Classification", architecture):
        # A lone score, or several independent ones, has no top answer.
        one_of_many = config.get("problem_type") in (None, "single_label_classification")
        return "top1" if one_of_many and len(config.get("id2label") or {}) != 1 else ""
    is_bare = architecture.endswith("Model") and not architecture.endswith("HeadModel")
    return "cosine" if is_bare else ""
