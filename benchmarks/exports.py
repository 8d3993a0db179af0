"""A model's folder: its ONNX file and its samples."""

import json
from pathlib import Path

import numpy as np
from models import MODELS, Arrays, Source
from scoring import Labels

GRAPH, SAMPLES = "model.onnx", "samples.npz"
# What Burnish reads where sentences keep their own lengths, which one array cannot hold.
SENTENCES, TOKENIZER = "sentences.jsonl", "tokenizer.json"


def is_exported(name: str, folder: Path) -> bool:
    text = [SENTENCES, TOKENIZER] if MODELS[name].own_lengths else []
    return all((folder / file).exists() for file in [GRAPH, SAMPLES, *text])


def write_graph(source: Source, output: str, target: Path) -> None:
    import torch

    # Written under another name first, so that an interrupted export is never reused.
    partial = target.with_stem("partial")
    torch.onnx.export(
        source.module.eval(),
        (),
        partial,
        # Two samples, because the exporter takes a size of 1 for a constant.
        kwargs={key: torch.from_numpy(array[:2].copy()) for key, array in source.inputs.items()},
        input_names=list(source.inputs),
        output_names=[output],
        dynamic_shapes={key: dict(source.axes) for key in source.inputs},
        external_data=False,
        verbose=False,
    )
    partial.replace(target)


def write_text(source: Source, folder: Path) -> None:
    assert source.text
    rows: list[dict[str, object]] = [{"text": sentence} for sentence in source.text.sentences]
    if source.labels is not None:
        rows = [row | {"label": int(n)} for row, n in zip(rows, source.labels, strict=True)]
    (folder / SENTENCES).write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    tokenizer = source.text.tokenizer.backend_tokenizer
    tokenizer.no_padding()
    tokenizer.save(str(folder / TOKENIZER))


def export(name: str, shared: Path, folder: Path) -> None:
    """Write the samples into `folder`, and the ONNX file unless it is there."""
    model = MODELS[name]
    source = model.load(model.hub_name, shared)
    folder.mkdir(parents=True, exist_ok=True)
    # The samples come last, and mark the export as whole.
    (folder / SAMPLES).unlink(missing_ok=True)
    if not (folder / GRAPH).exists():
        # Not "embedding": the exporter gives that name to an inner tensor too.
        write_graph(source, "logits" if model.metric == "top1" else "pooled", folder / GRAPH)
    if model.own_lengths:
        write_text(source, folder)
    labels = {} if source.labels is None else {"labels": source.labels}
    np.savez(folder / "partial.npz", allow_pickle=False, **labels, **source.inputs)
    (folder / "partial.npz").replace(folder / SAMPLES)


def count_samples(folder: Path) -> int:
    with np.load(folder / SAMPLES) as file:
        return len(file[file.files[0]])


def read_samples(name: str, folder: Path, indices: list[int]) -> tuple[list[Arrays], Labels | None]:
    """The chosen samples as the model's calls, and their labels.

    The first samples come again to fill the last batch.
    """
    model = MODELS[name]
    filled = np.resize(indices, len(indices) + -len(indices) % model.batch)
    with np.load(folder / SAMPLES) as file:
        arrays = {key: file[key][filled] for key in file.files if key != "labels"}
        labels = file["labels"][indices] if "labels" in file.files else None
    feeds = [
        {key: array[start : start + model.batch] for key, array in arrays.items()}
        for start in range(0, len(filled), model.batch)
    ]
    return [without_padding(feed) for feed in feeds] if model.own_lengths else feeds, labels


def without_padding(feed: Arrays) -> Arrays:
    length = feed["attention_mask"].sum(axis=1).max()
    return {key: array[:, :length].copy() for key, array in feed.items()}
