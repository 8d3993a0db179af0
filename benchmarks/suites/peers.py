"""Compare Burnish with ONNX Runtime, its quantizer, OpenVINO and NNCF on real models.

Each model also gets a table of its own. The figures behind it go to
WORK/MODEL/results_seed_SEED.json, or with --peers-only to peers_seed_SEED.json.
"""

import shlex
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import onnx.parser

import burnish
from benchmarks.harness.cache import cached, stamp
from benchmarks.harness.comparison import BURNISH, Comparison, against_the_fastest
from benchmarks.harness.contest import Contest
from benchmarks.harness.isolation import StepFailed, isolated
from benchmarks.harness.jobs import Job, Report, describe_winner, winner_of
from benchmarks.harness.options import Options
from benchmarks.harness.output import Cells, print_table, say, write_results
from benchmarks.harness.scoring import Estimate, expected_drop
from benchmarks.harness.timing import Interval, Runner
from benchmarks.models.exports import Export, exported
from benchmarks.models.pretrained import MODELS
from benchmarks.rivals.quantizers import NNCF, ORT_DEFAULTS, ORT_HAND_SET, QUANTIZERS, Task
from benchmarks.rivals.runners import open_onnxruntime, open_openvino, open_package, shapes_of

BASELINE = "ONNX Runtime fp32"
EXPERT_PEERS = (ORT_HAND_SET, NNCF)


@dataclass(frozen=True)
class Split:
    calibration: list[int]
    held_out: list[int]


def split_of(report: Report) -> Split:
    split = Split(report["samples"]["steering"], report["samples"]["held_out"])
    if not split.calibration or not split.held_out or set(split.calibration) & set(split.held_out):
        raise StepFailed("Burnish's calibration and held-out samples overlap, or one set is empty")
    return split


def plain_split(count: int, seed: int) -> Split:
    """Burnish's split of so many samples where none is a copy, which a trivial model tells."""
    text = """
        <ir_version: 8, opset_import: ["": 17]>
        trivial (float[batch, 1] x) => (float[batch, 1] y) { y = Neg(x) }
    """
    samples = np.arange(count, dtype=np.float32).reshape(count, 1)
    with tempfile.TemporaryDirectory() as scratch:
        onnx.save(onnx.parser.parse_model(text), graph := f"{scratch}/trivial.onnx")
        quick = {"runtimes": "onnxruntime", "threads": 1, "progress": False}
        return split_of(burnish.optimize(graph, samples, seed=seed, **quick).report)


def enter_peers(contest: Contest, export: Export, split: Split, options: Options) -> None:
    calibration = split.calibration[: export.model.calibration_limit]

    def enter(name: str, open_file: Callable[..., Runner], file: Path) -> None:
        opener = partial(open_file, file, shapes_of(contest.samples.feeds), options.threads)
        contest.enter(name, opener, export.key(stamp(file), split.held_out, options.threads))

    def quantize(name: str, target: Path) -> float:
        say(f"  building {name}")
        task = Task(export.graph, export.read(calibration).feeds, export.model.transformer)
        return isolated(target.with_suffix(".log"), QUANTIZERS[name].quantize, task, target)

    enter(BASELINE, open_onnxruntime, export.graph)
    if options.all_rows:
        enter("OpenVINO fp32", partial(open_openvino, precision="f32"), export.graph)
    if export.model.lossless:
        return
    for name in (ORT_DEFAULTS, *EXPERT_PEERS) if options.all_rows else EXPERT_PEERS:
        target = contest.folder / QUANTIZERS[name].file_name
        with contest.attempt(name) as row:
            build = partial(quantize, name, target)
            row.build_seconds = cached(target, export.key(calibration), options.reuse, build)
            enter(name, QUANTIZERS[name].open, target)


def drop_at_gate_temperature(contest: Contest, job: Job) -> Estimate | None:
    """It must equal the figure that Burnish reports."""
    temperature = job.report["gate"]["temperature"]
    if not (BURNISH in contest.outputs and contest.temperature and temperature):
        return None
    return expected_drop(contest.outputs[BASELINE], contest.outputs[BURNISH], temperature)


def method_notes(contest: Contest, export: Export, split: Split) -> Iterator[str]:
    model, options = export.model, contest.options
    budget = "none" if model.lossless else options.max_drop
    yield f"Budget {budget}, seed {options.seed}, batch {model.batch}, {options.threads} threads."
    if model.own_lengths:
        yield "Sentences are not padded."
    if not model.lossless:
        given = len(split.calibration[: model.calibration_limit])
        yield f"The peers get {given} of the {len(split.calibration)} calibration samples."
    at = f", at temperature {contest.temperature:.2f}" if contest.temperature else ""
    yield f"The {len(split.held_out)} held-out samples are scored{at}."
    yield "Drops are in points; ± is one standard error."
    if rounds := contest.rows[BASELINE].round_seconds:
        yield f"A ratio is the median of {len(rounds)} paired rounds, with its 95% interval."


def burnish_notes(contest: Contest, job: Job, recomputed: Estimate | None) -> Iterator[str]:
    winner, usage = winner_of(job.report), job.usage
    yield f"`burnish optimize {shlex.join(job.arguments)}`"
    yield f"Burnish's verdict: {job.report['verdict']}"
    if winner["drop"] and recomputed:
        reported = Interval(*(100 * winner["drop"][key] for key in ("value", "low", "high")))
        yield f"It reports a drop of {reported}; recomputed at its temperature, it is {recomputed}."
    if winner["lossless"] and (largest := contest.rows[BURNISH].largest_difference) is not None:
        yield f"Its winner is lossless, with outputs within {largest:.0e} of the baseline's."
    yield (
        f"The job took {usage.seconds:.0f} s. Summed over its processes, memory peaked at"
        f" {usage.peak_pss_bytes / 1e9:.2f} GB PSS and {usage.peak_rss_bytes / 1e9:.2f} GB RSS."
    )


def table_of(contest: Contest) -> list[Cells]:
    return [
        {"Version": f"{name} failed: {row.failure}"}
        if row.failure
        else contest.cells(name) | {"Time to build, s": row.build_seconds}
        for name, row in contest.rows.items()
    ]


def summary(contest: Contest, job: Job, case: Comparison | None) -> Cells:
    ours, theirs = contest.finished(BURNISH).score, case and contest.rows[case.rival].score
    return {
        "Burnish's winner": describe_winner(job.report),
        "Rival": case.rival if case else "unknown: a peer failed",
        "Speed-up over it": case and case.lead,
        "Drop": ours and ours.drop,
        "Rival's drop": theirs and theirs.drop,
        "Job, s": job.usage.seconds,
        "Peak memory of all processes, GB": job.usage.peak_pss_bytes / 1e9,
    }


def comparison(contest: Contest, export: Export) -> Comparison | None:
    """With the faster expert peer, or without a budget the baseline.

    None if one of them has no time, since it might have been the faster.
    """
    model, (batch, *sizes) = export.model, next(iter(contest.samples.feeds[0].values())).shape
    rivals = (BASELINE,) if model.lossless else EXPERT_PEERS
    rows = {name: contest.rows[name] for name in (*rivals, BURNISH)}
    if any(row.failure for row in rows.values()):
        return None
    if len(sizes) > 1:
        call = f"{batch} image{'s' * (batch > 1)} of {sizes[-1]} pixels"
    else:
        length = "" if model.own_lengths else f" of {sizes[0]} tokens"
        call = f"{batch} text{'s' * (batch > 1)}{length}"
    seconds = {name: row.round_seconds or [] for name, row in rows.items()}
    losses = {name: row.score.drop.value for name, row in rows.items() if row.score}
    measure = "Accuracy" if model.metric == "top1" else "Cosine"
    return against_the_fastest(model.hub_name, call, seconds, measure, losses)


def measure(name: str, options: Options) -> Iterator[Cells | Comparison]:
    """Burnish's split of the samples is everyone's."""
    export, folder = exported(name, options), options.folder(name, f"seed_{options.seed}")
    package = folder / f"{name}.burnish"
    job = None if options.peers_only else export.optimize(package, options)
    split = split_of(job.report) if job else plain_split(export.count(), options.seed)
    contest = Contest(folder, export.read(split.held_out), options)
    enter_peers(contest, export, split, options)
    case, recomputed, notes = None, None, []
    if job:
        contest.enter(BURNISH, partial(open_package, package))
        contest.rows[BURNISH].build_seconds = job.usage.seconds
        contest.race()
        case = comparison(contest, export)
        recomputed = drop_at_gate_temperature(contest, job)
        notes += burnish_notes(contest, job, recomputed)
    notes += method_notes(contest, export, split)
    print_table(f"{name} (`{MODELS[name].hub_name}`)", table_of(contest), notes)
    write_results(
        export.folder / f"{'results' if job else 'peers'}_seed_{options.seed}.json",
        options,
        model=name,
        split=split,
        rows=contest.rows,
        temperature=contest.temperature,
        job=job,
        comparison=case,
        drop_at_gate_temperature=recomputed,
    )
    if job:
        yield summary(contest, job, case)
    if case:
        yield case
