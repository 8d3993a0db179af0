"""A model's folder: its ONNX file and its samples."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks.harness import jobs
from benchmarks.harness.cache import stamp
from benchmarks.harness.contest import Samples
from benchmarks.harness.isolation import isolated
from benchmarks.harness.machine import check_installation, describe_machine
from benchmarks.harness.options import Options
from benchmarks.harness.output import say
from benchmarks.harness.timing import Arrays
from benchmarks.models.pretrained import MODELS, Model, Source

GRAPH, SAMPLES = "model.onnx", "samples.npz"
# What Burnish reads where sentences keep their own lengths, which one array cannot hold.
SENTENCES, TOKENIZER = "sentences.jsonl", "tokenizer.json"


def write_graph(source: Source, output: str, target: Path) -> None:
    import torch

    axes = {0: "batch", 1: "sequence"} if source.text else {0: "batch"}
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
        dynamic_shapes={key: dict(axes) for key in source.inputs},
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


def write_samples(source: Source, folder: Path) -> None:
    """They come last, and mark the export as whole."""
    labels = {} if source.labels is None else {"labels": source.labels}
    np.savez(folder / "partial.npz", allow_pickle=False, **labels, **source.inputs)
    (folder / "partial.npz").replace(folder / SAMPLES)


def write_export(model: Model, shared: Path, folder: Path) -> None:
    """An ONNX file that is there stays."""
    source = model.load(model.hub_name, shared)
    (folder / SAMPLES).unlink(missing_ok=True)
    if not (folder / GRAPH).exists():
        # Not "embedding": the exporter gives that name to an inner tensor too.
        write_graph(source, "logits" if model.metric == "top1" else "pooled", folder / GRAPH)
    if model.own_lengths:
        write_text(source, folder)
    write_samples(source, folder)


def without_padding(feed: Arrays) -> Arrays:
    length = feed["attention_mask"].sum(axis=1).max()
    return {key: array[:, :length].copy() for key, array in feed.items()}


@dataclass(frozen=True)
class Export:
    model: Model
    folder: Path

    @property
    def graph(self) -> Path:
        return self.folder / GRAPH

    def stamps(self) -> list[object]:
        return [stamp(self.graph), stamp(self.folder / SAMPLES)]

    def key(self, *more: object) -> list[object]:
        """For the record of something that a rival made from it."""
        return [self.stamps(), describe_machine().identity(), *more]

    def count(self) -> int:
        with np.load(self.folder / SAMPLES) as file:
            return len(file[file.files[0]])

    def read(self, indices: list[int]) -> Samples:
        """The first samples come again to fill the last batch."""
        batch = self.model.batch
        filled = np.resize(indices, len(indices) + -len(indices) % batch)
        with np.load(self.folder / SAMPLES) as file:
            arrays = {key: file[key][filled] for key in file.files if key != "labels"}
            labels = file["labels"][indices] if "labels" in file.files else None
        feeds = [
            {key: array[start : start + batch] for key, array in arrays.items()}
            for start in range(0, len(filled), batch)
        ]
        if self.model.own_lengths:
            feeds = [without_padding(feed) for feed in feeds]
        return Samples(feeds, labels, len(indices))

    def optimize(self, package: Path, options: Options, **more: object) -> jobs.Job:
        # Burnish batches only samples of one length, so for mixed batches it gets them padded.
        as_text = self.model.own_lengths and self.model.batch == 1
        flags = {
            "data": self.folder / (SENTENCES if as_text else SAMPLES),
            "tokenizer": self.folder / TOKENIZER if as_text else None,
            "metric": self.model.metric,
            "max_drop": None if self.model.lossless else options.max_drop,
            "batch": self.model.batch,
        }
        return jobs.optimize(self.graph, package, options, self.stamps(), **flags, **more)


def exported(name: str, options: Options) -> Export:
    """Exports it, unless an earlier run did."""
    model, folder = MODELS[name], options.folder(name)
    text = [SENTENCES, TOKENIZER] if model.own_lengths else []
    if not all((folder / file).exists() for file in [GRAPH, SAMPLES, *text]):
        check_installation("torch", "timm", "transformers", "onnxscript")
        say("  exporting")
        isolated(folder / "export.log", write_export, model, options.shared, folder)
    return Export(model, folder)
