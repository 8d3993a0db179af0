"""One model's comparison: build the peers, optimize, score all, and time all."""

import sys
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from cache import forget, recall, remember, stamp
from exports import GRAPH, SAMPLES, count_samples, read_samples
from isolation import StepFailed, Worker
from jobs import FinishedJob, Settings, Split, optimize, plain_split, split_of
from machine import describe_machine
from models import MODELS, Arrays
from numpy.typing import NDArray
from quantizers import NNCF, ORT_DEFAULTS, ORT_HAND_SET, QUANTIZERS, Job
from runners import Contender, Runner, open_onnxruntime, open_openvino_fp32, open_package, shapes_of
from scoring import (
    EmbeddingScore,
    Estimate,
    Labels,
    Score,
    expected_drop,
    fit_temperature,
    score,
    score_embeddings,
)
from timing import Interval, one_of_each_shape, paired_ratio, race, warm_up

BASELINE = "ONNX Runtime fp32"
OPENVINO = "OpenVINO fp32"
BURNISH = "Burnish"
EXPERT_PEERS = (ORT_HAND_SET, NNCF)

Outputs = NDArray[np.float64]


@dataclass
class Row:
    build_seconds: float | None = None
    score: Score | EmbeddingScore | None = None
    largest_difference: float | None = None
    round_seconds: list[float] | None = None
    speedup: Interval | None = None
    failure: str | None = None


@dataclass(frozen=True)
class Rival:
    """The faster expert peer, or without a budget the baseline, and Burnish's speed-up over it."""

    name: str
    speedup: Interval


@dataclass(frozen=True)
class Comparison:
    model: str
    split: Split
    rows: dict[str, Row]
    temperature: float | None
    job: FinishedJob | None = None
    rival: Rival | None = None
    drop_at_gate_temperature: Estimate | None = None


@dataclass(frozen=True)
class Case:
    """`folder` holds the export, and `built` what is made from it."""

    model: str
    folder: Path
    built: Path
    split: Split
    settings: Settings

    def key(self, *more: object) -> list[object]:
        export = [stamp(self.folder / GRAPH), stamp(self.folder / SAMPLES)]
        return [export, describe_machine().identity(), *more]

    def file_of(self, row: str, ending: str) -> Path:
        return self.built / f"{row.lower().replace(',', '').replace(' ', '_')}{ending}"


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def quantize(case: Case, name: str, target: Path) -> Row:
    model = MODELS[case.model]
    calibration = case.split.steering[: model.calibration_limit]
    key = case.key(calibration)
    if case.settings.reuse and (seconds := recall(target, key)):
        return Row(build_seconds=seconds)

    say(f"  building {name}")
    forget(target)
    feeds, _ = read_samples(case.model, case.folder, calibration)
    job = Job(case.folder / GRAPH, feeds, model.transformer)
    try:
        with Worker(target.with_suffix(".log")) as worker:
            seconds = worker.call(QUANTIZERS[name].quantize, job, target)
    except StepFailed as failure:
        return Row(failure=str(failure))
    remember(target, key, seconds)
    return Row(build_seconds=seconds)


def build_peers(case: Case) -> tuple[dict[str, Row], dict[str, Contender]]:
    contenders = {BASELINE: Contender(open_onnxruntime, case.folder / GRAPH)}
    if case.settings.all_rows:
        contenders[OPENVINO] = Contender(open_openvino_fp32, case.folder / GRAPH)
    rows = {name: Row() for name in contenders}
    if MODELS[case.model].lossless:
        return rows, contenders

    for name in (ORT_DEFAULTS, *EXPERT_PEERS) if case.settings.all_rows else EXPERT_PEERS:
        target = case.built / QUANTIZERS[name].file_name
        rows[name] = quantize(case, name, target)
        if not rows[name].failure:
            contenders[name] = Contender(QUANTIZERS[name].open, target)
    return rows, contenders


def infer(run: Runner, feed: Arrays) -> Outputs:
    return np.array(run(feed), dtype=np.float64).ravel()


def outputs_of(case: Case, name: str, contender: Contender, feeds: list[Arrays]) -> Outputs:
    """A row for each held-out sample. Burnish's are never reused."""
    held_out, threads = case.split.held_out, case.settings.threads
    saved = case.file_of(name, "_outputs.npy")
    key = case.key(stamp(contender.path), held_out, threads)
    if case.settings.reuse and name != BURNISH and recall(saved, key):
        return np.load(saved)

    say(f"  running {name} on {len(held_out)} held-out samples")
    forget(saved)
    with Worker(saved.with_suffix(".log")) as worker:
        worker.hold(contender.open, contender.path, shapes_of(feeds), threads)
        calls = np.stack([worker.call(infer, feed) for feed in feeds])
    outputs = calls.reshape(len(feeds) * MODELS[case.model].batch, -1)[: len(held_out)]
    np.save(saved, outputs)
    remember(saved, key, True)
    return outputs


def score_all(
    outputs: dict[str, Outputs], labels: Labels | None, rows: dict[str, Row]
) -> float | None:
    """Fill in the rows' scores, and return a classifier's temperature."""
    source = outputs[BASELINE]
    temperature = None if labels is None else fit_temperature(source, labels)
    for name, values in outputs.items():
        rows[name].largest_difference = float(np.abs(values - source).max())
        if labels is None or temperature is None:
            rows[name].score = score_embeddings(source, values)
        else:
            rows[name].score = score(source, values, labels, temperature)
    return temperature


def note_failure(rows: dict[str, Row], name: str, reason: str) -> None:
    if name == BASELINE:
        raise StepFailed(reason)
    rows[name].failure = reason


def time_all(
    case: Case, contenders: dict[str, Contender], feeds: list[Arrays], rows: dict[str, Row]
) -> None:
    """Fill in the rows' times or failures."""
    say("  timing")
    workers = {}
    with ExitStack() as stack:
        for name, contender in contenders.items():
            worker = stack.enter_context(Worker(case.file_of(name, "_timing.log")))
            try:
                worker.hold(contender.open, contender.path, shapes_of(feeds), case.settings.threads)
                worker.call(warm_up, one_of_each_shape(feeds))
                workers[name] = worker
            except StepFailed as failure:
                note_failure(rows, name, str(failure))
        seconds, failures = race(workers, BASELINE, feeds, case.settings.seed)

    for name, reason in failures.items():
        note_failure(rows, name, reason)
    for name, rounds in seconds.items():
        rows[name].round_seconds = rounds
        rows[name].speedup = paired_ratio(seconds[BASELINE], rounds)


def find_rival(rows: dict[str, Row], names: tuple[str, ...]) -> Rival | None:
    """None if one of them has no time, since it might have been the faster."""
    ours, rivals = rows[BURNISH].round_seconds, []
    for name in names:
        theirs = rows[name].round_seconds
        if not (ours and theirs):
            return None
        rivals.append(Rival(name, paired_ratio(theirs, ours)))
    return min(rivals, key=lambda rival: rival.speedup.value)


def compare(model: str, folder: Path, settings: Settings) -> Comparison:
    """`folder` holds the export. Burnish's split of the samples is everyone's."""
    built = folder / f"seed_{settings.seed}"
    built.mkdir(exist_ok=True)
    job, package = None, built / f"{model}.burnish"
    if not settings.peers_only:
        say("  optimizing with Burnish")
        job = optimize(model, folder, package, settings)
    split = split_of(job.report) if job else plain_split(count_samples(folder), settings.seed)
    case = Case(model, folder, built, split, settings)
    rows, contenders = build_peers(case)
    if job:
        rows[BURNISH] = Row(build_seconds=job.usage.seconds)
        contenders[BURNISH] = Contender(open_package, package)

    feeds, labels = read_samples(model, folder, split.held_out)
    outputs = {}
    for name, contender in contenders.items():
        try:
            outputs[name] = outputs_of(case, name, contender, feeds)
        except StepFailed as failure:
            note_failure(rows, name, str(failure))
    temperature = score_all(outputs, labels, rows)
    if not job:
        return Comparison(model, split, rows, temperature)

    time_all(case, {name: contenders[name] for name in outputs}, feeds, rows)
    rival = find_rival(rows, (BASELINE,) if MODELS[model].lossless else EXPERT_PEERS)
    # At the gate's own temperature, our figure must equal the one that Burnish reports.
    recomputed = None
    if BURNISH in outputs and temperature and (theirs := job.report["gate"]["temperature"]):
        recomputed = expected_drop(outputs[BASELINE], outputs[BURNISH], theirs)
    return Comparison(model, split, rows, temperature, job, rival, recomputed)
