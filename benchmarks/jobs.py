"""Runs of `burnish optimize`: the job that is measured, and the one that tells its split."""

import hashlib
import json
import sys
import tempfile
from dataclasses import asdict, dataclass
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np
from cache import forget, recall, remember, stamp
from exports import GRAPH, SAMPLES, SENTENCES, TOKENIZER
from isolation import StepFailed
from machine import describe_machine
from memory import Usage, run_watched
from models import MODELS

BURNISH_COMMAND = Path(sys.executable).with_name("burnish")


@dataclass(frozen=True)
class Settings:
    max_drop: str | None
    seed: int
    threads: int
    time_limit: str | None
    peers_only: bool
    all_rows: bool
    reuse: bool


@dataclass(frozen=True)
class Split:
    steering: list[int]
    held_out: list[int]


@dataclass(frozen=True)
class FinishedJob:
    arguments: list[str]
    report: dict[str, Any]
    usage: Usage


def run_optimize(arguments: list[str]) -> FinishedJob:
    status, output, usage = run_watched([str(BURNISH_COMMAND), "optimize", *arguments])
    if status != 0:
        raise StepFailed(f"`burnish optimize` ended with status {status}")
    return FinishedJob(arguments, json.loads(output), usage)


def split_of(report: dict[str, Any]) -> Split:
    split = Split(report["samples"]["steering"], report["samples"]["held_out"])
    if not split.steering or not split.held_out or set(split.steering) & set(split.held_out):
        raise StepFailed("Burnish's steering and held-out samples overlap, or one set is empty")
    return split


def plain_split(count: int, seed: int) -> Split:
    """Burnish's split of so many samples where none is a copy, which a trivial model tells."""
    import onnx.parser

    text = """
        <ir_version: 8, opset_import: ["": 17]>
        trivial (float[batch, 1] x) => (float[batch, 1] y) { y = Neg(x) }
    """
    with tempfile.TemporaryDirectory() as scratch:
        graph, samples, package = (f"{scratch}/trivial.{end}" for end in ("onnx", "npy", "burnish"))
        onnx.save(onnx.parser.parse_model(text), graph)
        np.save(samples, np.arange(count, dtype=np.float32).reshape(count, 1))
        options = ["--seed", str(seed), "--runtime", "onnxruntime", "--threads", "1"]
        job = run_optimize([graph, "--data", samples, *options, "-o", package, "--json", "--quiet"])
    return split_of(job.report)


def arguments_for(name: str, folder: Path, package: Path, settings: Settings) -> list[str]:
    model = MODELS[name]
    # Burnish batches only samples of one length, so for mixed batches it gets them padded.
    as_text = model.own_lengths and model.batch == 1
    options = {
        "--data": folder / (SENTENCES if as_text else SAMPLES),
        "--tokenizer": folder / TOKENIZER if as_text else None,
        "--metric": model.metric,
        "--max-drop": settings.max_drop,
        "--batch": model.batch,
        "--threads": settings.threads,
        "--seed": settings.seed,
        "--time-limit": settings.time_limit,
        "-o": package,
    }
    given = [str(word) for pair in options.items() if pair[1] is not None for word in pair]
    return [str(folder / GRAPH), *given, "--json"]


def optimize(name: str, folder: Path, package: Path, settings: Settings) -> FinishedJob:
    arguments = arguments_for(name, folder, package, settings)
    # RECORD has the hash of every installed file, so it tells two builds of one version apart.
    record = metadata.distribution("burnish").read_text("RECORD") or ""
    key = {
        "arguments": arguments,
        "export": [stamp(folder / GRAPH), stamp(folder / SAMPLES)],
        "machine": describe_machine().identity(),
        "build": hashlib.sha256(record.encode()).hexdigest(),
    }
    if settings.reuse and (saved := recall(package, key)):
        return FinishedJob(arguments, saved["report"], Usage(**saved["usage"]))

    forget(package)
    job = run_optimize(arguments)
    remember(package, key, asdict(job))
    return job
