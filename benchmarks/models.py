"""The real models of the benchmark, each exported to ONNX with its samples.

The frameworks are imported inside the functions, so a run that reuses its exports needs none.
"""

import csv
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Arrays = dict[str, NDArray[Any]]

SENTENCE_TOKENS = 64


@dataclass(frozen=True)
class Source:
    """A PyTorch model, its inputs in call order, and the axes that stay dynamic in each."""

    module: Any
    inputs: Arrays
    labels: NDArray[np.int64]
    axes: dict[int, str]


@dataclass(frozen=True)
class Model:
    hub_name: str
    load: Callable[[str, Path], Source]
    transformer: bool


def read_photos(
    shared: Path, preprocess: Callable[[Any], Any]
) -> tuple[NDArray[np.float32], NDArray[np.int64]]:
    from PIL import Image

    folder = shared / "data" / "imagenet"
    # Only some classes have a folder, so a label is a line of this file, not a folder's rank.
    lines = (folder / "classes.txt").read_text().splitlines()
    label_of = {line.split()[0]: label for label, line in enumerate(lines)}
    paths = sorted(folder.glob("val/*/*.JPEG"))
    pixels = []
    for path in paths:
        with Image.open(path) as image:
            pixels.append(np.asarray(preprocess(image.convert("RGB")), dtype=np.float32))
    return np.stack(pixels), np.array([label_of[path.parent.name] for path in paths], np.int64)


def load_timm(hub_name: str, shared: Path) -> Source:
    import timm

    module = timm.create_model(f"hf-hub:{hub_name}", pretrained=True)
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(module))
    pixels, labels = read_photos(shared, transform)
    return Source(module, {"x": pixels}, labels, {0: "batch"})


def load_vit(hub_name: str, shared: Path) -> Source:
    from transformers import AutoImageProcessor, AutoModelForImageClassification

    processor = AutoImageProcessor.from_pretrained(hub_name)
    pixels, labels = read_photos(shared, lambda image: processor(image)["pixel_values"][0])
    module = AutoModelForImageClassification.from_pretrained(hub_name)
    return Source(module, {"pixel_values": pixels}, labels, {0: "batch"})


def load_sst2(hub_name: str, shared: Path) -> Source:
    from transformers import AutoModelForSequenceClassification, AutoTokenizer

    with (shared / "data" / "sst2" / "dev.tsv").open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))
    tokens = AutoTokenizer.from_pretrained(hub_name)(
        [row["sentence"] for row in rows],
        padding="max_length",
        truncation=True,
        max_length=SENTENCE_TOKENS,
    )
    return Source(
        AutoModelForSequenceClassification.from_pretrained(hub_name),
        {name: np.array(tokens[name], np.int64) for name in ("input_ids", "attention_mask")},
        np.array([int(row["label"]) for row in rows], np.int64),
        {0: "batch", 1: "sequence"},
    )


MODELS = {
    "resnet18": Model("timm/resnet18.a1_in1k", load_timm, transformer=False),
    "resnet50": Model("timm/resnet50.a1_in1k", load_timm, transformer=False),
    "distilbert": Model(
        "distilbert/distilbert-base-uncased-finetuned-sst-2-english", load_sst2, transformer=True
    ),
    "vit": Model("google/vit-base-patch16-224", load_vit, transformer=True),
}


def is_exported(folder: Path) -> bool:
    return (folder / "model.onnx").exists() and (folder / "samples.npz").exists()


def export(name: str, shared: Path, folder: Path) -> None:
    """Write `model.onnx` and `samples.npz` into `folder`."""
    import torch

    model = MODELS[name]
    source = model.load(model.hub_name, shared)
    folder.mkdir(parents=True, exist_ok=True)

    # Written under other names first, so that an interrupted export is never reused.
    graph, samples = folder / "partial.onnx", folder / "partial.npz"
    torch.onnx.export(
        source.module.eval(),
        (),
        graph,
        # Two samples, because the exporter takes a size of 1 for a constant.
        kwargs={key: torch.from_numpy(array[:2].copy()) for key, array in source.inputs.items()},
        input_names=list(source.inputs),
        output_names=["logits"],
        dynamic_shapes={key: dict(source.axes) for key in source.inputs},
        external_data=False,
        verbose=False,
    )
    np.savez(samples, allow_pickle=False, labels=source.labels, **source.inputs)
    graph.replace(folder / "model.onnx")
    samples.replace(folder / "samples.npz")


def read_samples(path: Path, indices: list[int]) -> tuple[list[Arrays], NDArray[np.int64]]:
    """The chosen samples, each as a batch of one, and their labels."""
    with np.load(path) as file:
        arrays = {name: file[name][indices] for name in file.files}
    labels = arrays.pop("labels")
    feeds = [{name: a[i : i + 1] for name, a in arrays.items()} for i in range(len(indices))]
    return feeds, labels
