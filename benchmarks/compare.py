"""One model's comparison: optimize, build the peers, score all, and time all."""

import json
import sys
from contextlib import ExitStack
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
from isolation import StepFailed, Worker
from memory import Usage, run_watched
from models import MODELS, Arrays, read_samples
from quantizers import NNCF, ORT_HAND_SET, QUANTIZERS, Job, Quantizer
from runners import Contender, Runner, open_onnxruntime, open_openvino_fp32, open_package
from scoring import Estimate, Logits, Score, expected_drop, fit_temperature, score
from timing import Interval, paired_ratio, race

BASELINE = "ONNX Runtime fp32"
OPENVINO = "OpenVINO fp32"
BURNISH = "Burnish"
BURNISH_COMMAND = Path(sys.executable).with_name("burnish")


@dataclass(frozen=True)
class Settings:
    max_drop: str
    seed: int
    threads: int


@dataclass
class Row:
    build_seconds: float | None = None
    score: Score | None = None
    round_seconds: list[float] | None = None
    speedup: Interval | None = None
    failure: str | None = None


@dataclass(frozen=True)
class Rival:
    """The faster of the two expert peers, and Burnish's time divided by its time."""

    name: str
    time_ratio: Interval


@dataclass(frozen=True)
class Comparison:
    model: str
    rows: dict[str, Row]
    rival: Rival | None
    temperature: float
    drop_at_gate_temperature: Estimate | None
    usage: Usage
    report: dict[str, Any]


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def recall(product: Path, key: object) -> Any:
    """What was recorded when `product` was made, if it still exists and was made from `key`."""
    record = product.with_suffix(".json")
    if not (product.exists() and record.exists()):
        return None
    saved = json.loads(record.read_text())
    return saved["value"] if saved["key"] == key else None


def remember(product: Path, key: object, value: object) -> None:
    product.with_suffix(".json").write_text(json.dumps({"key": key, "value": value}))


def forget(product: Path) -> None:
    product.with_suffix(".json").unlink(missing_ok=True)


def optimize(
    source: Path, samples: Path, package: Path, settings: Settings, reuse: bool
) -> tuple[dict[str, Any], Usage]:
    if reuse and (saved := recall(package, asdict(settings))):
        return saved["report"], Usage(**saved["usage"])

    forget(package)
    command = [BURNISH_COMMAND, "optimize", source, "--data", samples, "-o", package, "--json"]
    options = ["--max-drop", settings.max_drop, "--threads", settings.threads]
    status, output, usage = run_watched([*map(str, [*command, *options, "--seed", settings.seed])])
    if status != 0:
        raise StepFailed(f"`burnish optimize` ended with status {status}")
    report = json.loads(output)
    remember(package, asdict(settings), {"report": report, "usage": asdict(usage)})
    return report, usage


def quantize(quantizer: Quantizer, job: Job, target: Path, steering: list[int], reuse: bool) -> Row:
    if reuse and (seconds := recall(target, steering)):
        return Row(build_seconds=seconds)

    forget(target)
    try:
        with Worker(target.with_suffix(".log")) as worker:
            seconds = worker.call(quantizer.quantize, job, target)
    except StepFailed as failure:
        return Row(failure=str(failure))
    remember(target, steering, seconds)
    return Row(build_seconds=seconds)


def infer(run: Runner, feed: Arrays) -> Logits:
    return np.array(run(feed), dtype=np.float64).ravel()


def run_all(
    contenders: dict[str, Contender],
    feeds: list[Arrays],
    rows: dict[str, Row],
    logs: Path,
    settings: Settings,
) -> dict[str, Logits]:
    """Fill in the rows' times or failures, and return the logits of those that ran."""
    logits, workers = {}, {}
    with ExitStack() as stack:
        for index, (name, contender) in enumerate(contenders.items()):
            say(f"  running {name} on {len(feeds)} held-out samples")
            worker = stack.enter_context(Worker(logs / f"contender_{index}.log"))
            try:
                worker.hold(contender.open, contender.path, feeds[0], settings.threads)
                logits[name] = np.stack([worker.call(infer, feed) for feed in feeds])
                workers[name] = worker
            except StepFailed as failure:
                if name == BASELINE:
                    raise
                rows[name].failure = str(failure)
        say("  timing")
        seconds, failures = race(workers, BASELINE, feeds, settings.seed)

    if BASELINE in failures:
        raise StepFailed(failures[BASELINE])
    for name, reason in failures.items():
        rows[name].failure = reason
    for name, rounds in seconds.items():
        rows[name].round_seconds = rounds
        rows[name].speedup = paired_ratio(seconds[BASELINE], rounds)
    return logits


def find_rival(rows: dict[str, Row]) -> Rival | None:
    ours = rows[BURNISH].round_seconds
    rivals = [
        Rival(name, paired_ratio(ours, theirs))
        for name in (NNCF, ORT_HAND_SET)
        if ours and (theirs := rows[name].round_seconds)
    ]
    return max(rivals, key=lambda rival: rival.time_ratio.value, default=None)


def compare(model: str, folder: Path, settings: Settings, reuse: bool) -> Comparison:
    """`folder` holds the export. Burnish goes first, because its split is everyone's."""
    source, samples = folder / "model.onnx", folder / "samples.npz"
    built = folder / f"seed_{settings.seed}"
    built.mkdir(exist_ok=True)

    say("  optimizing with Burnish")
    package = built / f"{model}.burnish"
    report, usage = optimize(source, samples, package, settings, reuse)
    steering, held_out = report["samples"]["steering"], report["samples"]["held_out"]
    if not steering or not held_out or set(steering) & set(held_out):
        raise StepFailed("Burnish's steering and held-out samples overlap, or one set is empty")

    rows = {BASELINE: Row(), OPENVINO: Row()}
    contenders = {
        BASELINE: Contender(open_onnxruntime, source),
        OPENVINO: Contender(open_openvino_fp32, source),
    }
    job = Job(source, read_samples(samples, steering)[0], MODELS[model].transformer)
    for name, quantizer in QUANTIZERS.items():
        say(f"  building {name}")
        target = built / quantizer.file_name
        rows[name] = quantize(quantizer, job, target, steering, reuse)
        if not rows[name].failure:
            contenders[name] = Contender(quantizer.open, target)
    rows[BURNISH] = Row(build_seconds=usage.seconds)
    contenders[BURNISH] = Contender(open_package, package)

    feeds, labels = read_samples(samples, held_out)
    logits = run_all(contenders, feeds, rows, built, settings)
    temperature = fit_temperature(logits[BASELINE], labels)
    for name, values in logits.items():
        rows[name].score = score(logits[BASELINE], values, labels, temperature)

    # At the gate's own temperature, our figure must equal the one that Burnish reports.
    recomputed = None
    if BURNISH in logits and (theirs := report["gate"]["temperature"]):
        recomputed = expected_drop(logits[BASELINE], logits[BURNISH], theirs)
    return Comparison(model, rows, find_rival(rows), temperature, recomputed, usage, report)
