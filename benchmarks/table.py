"""Comparisons as Markdown."""

import shlex
import statistics
from typing import Any

from compare import BURNISH, Comparison, Row
from jobs import FinishedJob, Settings
from machine import Machine
from models import MODELS
from scoring import EmbeddingScore, Estimate, Score
from timing import Interval


def points(estimate: Estimate, digits: int = 2) -> str:
    return f"{100 * estimate.value:.{digits}f} ± {100 * estimate.standard_error:.{digits}f}"


def ratio(interval: Interval) -> str:
    return f"{interval.value:.2f} ({interval.low:.2f} to {interval.high:.2f})"


def grid(rows: list[dict[str, str]]) -> list[str]:
    """The first row names the columns. A cell that a row lacks is empty."""
    columns = list(rows[0])
    lines = [
        columns,
        ["---", *["---:"] * (len(columns) - 1)],
        *([row.get(column, "").replace("|", "\\|") for column in columns] for row in rows),
    ]
    return [f"| {' | '.join(line)} |" for line in lines]


def drop_of(score: Score | EmbeddingScore) -> str:
    """In the metric that the budget is for."""
    if isinstance(score, EmbeddingScore):
        return points(score.drop, digits=3)
    return points(score.expected_drop)


def cells(name: str, row: Row) -> dict[str, str]:
    if row.failure or not row.score:
        return {"": f"{name} failed: {row.failure}"}
    line = {"": name}
    if row.round_seconds and row.speedup:
        line["ms"] = f"{1000 * statistics.median(row.round_seconds):.1f}"
        line["Speed-up"] = ratio(row.speedup)
    if isinstance(row.score, EmbeddingScore):
        line["Cosine drop"] = drop_of(row.score)
        line["Worst sample's"] = f"{100 * row.score.worst_drop:.2f}"
    else:
        line["Top-1, %"] = points(row.score.accuracy, digits=1)
        line["Labelled drop"] = points(row.score.labelled_drop)
        line["Expected drop"] = drop_of(row.score)
        line["Changed answers"] = str(row.score.changed_answers)
    line["Time to build, s"] = "" if row.build_seconds is None else f"{row.build_seconds:.0f}"
    return line


def winner_of(report: dict[str, Any]) -> dict[str, Any]:
    """The candidate that the package runs."""
    return report["candidates"][report["winner"] or 0]


def describe(candidate: dict[str, Any]) -> str:
    return f"`{candidate['name']}` on {candidate['runtime']}"


def burnish_notes(comparison: Comparison, job: FinishedJob) -> list[str]:
    report, usage, winner = job.report, job.usage, winner_of(job.report)
    note = f"Its winner is {describe(winner)}, {'lossless' if winner['lossless'] else 'lossy'}"
    if winner["integer_share"] is not None:
        note += f", with {winner['integer_share']:.0%} of the multiplications in integers"
    notes = [
        f"`burnish optimize {shlex.join(job.arguments)}`",
        f"Burnish's verdict: {report['verdict']}",
        f"{note}.",
    ]
    if winner["drop"] and comparison.drop_at_gate_temperature:
        reported = Interval(*(100 * winner["drop"][key] for key in ("value", "low", "high")))
        notes.append(
            f"It reports a drop of {ratio(reported)} at temperature"
            f" {report['gate']['temperature']:.2f}; recomputed at that temperature, it is"
            f" {points(comparison.drop_at_gate_temperature)}."
        )
    if winner["lossless"] and (largest := comparison.rows[BURNISH].largest_difference) is not None:
        notes.append(f"Its outputs are within {largest:.0e} of the baseline's.")
    if rival := comparison.rival:
        notes.append(f"It is {ratio(rival.speedup)} times as fast as its rival: {rival.name}.")
    notes.append(
        f"The job took {usage.seconds:.0f} s. Summed over its processes, memory peaked at"
        f" {usage.peak_pss_bytes / 1e9:.2f} GB PSS and {usage.peak_rss_bytes / 1e9:.2f} GB RSS."
    )
    return notes


def method_notes(comparison: Comparison, settings: Settings, machine: Machine) -> list[str]:
    model, split = MODELS[comparison.model], comparison.split
    samples = f"Budget {settings.max_drop or 'none'}, seed {settings.seed}. "
    if not model.lossless:
        samples += (
            f"The peers calibrate on {len(split.steering[: model.calibration_limit])} of the"
            f" {len(split.steering)} steering samples. "
        )
    samples += f"The {len(split.held_out)} held-out samples are scored"
    if comparison.temperature:
        samples += f", at temperature {comparison.temperature:.2f}"
    calls = f"Batch {model.batch}, {settings.threads} threads."
    if model.own_lengths:
        calls += " Sentences are not padded."
    if comparison.job:
        rounds = len(comparison.rows[BURNISH].round_seconds or [])
        calls += f" A ratio is the median of {rounds} paired rounds, with its 95% interval."
    versions = ", ".join(f"{name} {version}" for name, version in machine.versions.items())
    return [
        f"{samples}. Drops are in points; ± is one standard error.",
        calls,
        (
            f"{machine.processor} ({', '.join(machine.features)}), {machine.cores} cores,"
            f" {machine.memory_bytes / 1e9:.0f} GB. {versions}."
        ),
    ]


def markdown(comparison: Comparison, settings: Settings, machine: Machine) -> str:
    notes = burnish_notes(comparison, comparison.job) if comparison.job else []
    notes += method_notes(comparison, settings, machine)
    return "\n".join(
        [
            f"## {comparison.model} (`{MODELS[comparison.model].hub_name}`)",
            "",
            *grid([cells(name, row) for name, row in comparison.rows.items()]),
            "",
            *(f"- {note}" for note in notes),
            "",
        ]
    )


def summary_cells(comparison: Comparison) -> dict[str, str]:
    job, rival, score = comparison.job, comparison.rival, comparison.rows[BURNISH].score
    assert job and score
    rival_score = comparison.rows[rival.name].score if rival else None
    return {
        "Model": comparison.model,
        "Burnish's winner": describe(winner_of(job.report)),
        "Rival": rival.name if rival else "unknown: a peer failed",
        "Speed-up over it": ratio(rival.speedup) if rival else "",
        "Drop": drop_of(score),
        "Rival's drop": drop_of(rival_score) if rival_score else "",
        "Job": f"{job.usage.seconds:.0f} s",
        "Peak memory, all processes": f"{job.usage.peak_pss_bytes / 1e9:.2f} GB",
    }


def summary(comparisons: list[Comparison]) -> str:
    return "\n".join(["## Summary", "", *grid([summary_cells(each) for each in comparisons])])
