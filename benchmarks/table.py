"""A comparison as Markdown, with the machine that it was made on."""

import os
import platform
import statistics
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

import psutil
from compare import Comparison, Row, Settings
from models import MODELS
from scoring import Estimate
from timing import ROUNDS, Interval

PACKAGES = ("burnish", "onnxruntime", "openvino", "nncf", "onnx", "torch", "timm", "transformers")
# The instruction sets that decide which number format wins, on x86 and on Arm.
FEATURES = (
    *("avx2", "avx512f", "avx_vnni", "avx512_vnni", "avx512_bf16", "amx_int8", "amx_bf16"),
    *("asimddp", "i8mm", "bf16"),
)
COLUMNS = (
    "",
    "ms",
    "Speed-up",
    "Top-1, %",
    "Labelled drop",
    "Expected drop",
    "Changed answers",
    "Time to build, s",
)


@dataclass(frozen=True)
class Machine:
    processor: str
    features: list[str]
    cores: int
    memory_bytes: int
    versions: dict[str, str]


def describe_machine() -> Machine:
    lines = (line.partition(":") for line in Path("/proc/cpuinfo").read_text().splitlines())
    cpu = {key.strip(): value.strip() for key, _, value in lines}
    flags = cpu.get("flags", cpu.get("Features", "")).split()
    installed = {package.name.lower(): package.version for package in metadata.distributions()}
    return Machine(
        processor=cpu.get("model name", platform.machine()),
        features=[feature for feature in FEATURES if feature in flags],
        cores=len(os.sched_getaffinity(0)),
        memory_bytes=psutil.virtual_memory().total,
        versions={"Python": platform.python_version()}
        | {name: installed[name] for name in PACKAGES if name in installed},
    )


def points(estimate: Estimate, digits: int = 2) -> str:
    return f"{100 * estimate.value:.{digits}f} ± {100 * estimate.standard_error:.{digits}f}"


def ratio(interval: Interval) -> str:
    return f"{interval.value:.2f} ({interval.low:.2f} to {interval.high:.2f})"


def cells(row: Row) -> list[str]:
    if not (row.score and row.speedup and row.round_seconds):
        reason = f"failed: {row.failure}".replace("|", "\\|")
        return [reason, *[""] * (len(COLUMNS) - 2)]
    return [
        f"{1000 * statistics.median(row.round_seconds):.1f}",
        ratio(row.speedup),
        points(row.score.accuracy, digits=1),
        points(row.score.labelled_drop),
        points(row.score.expected_drop),
        str(row.score.changed_answers),
        "" if row.build_seconds is None else f"{row.build_seconds:.0f}",
    ]


def burnish_notes(comparison: Comparison) -> list[str]:
    report, usage = comparison.report, comparison.usage
    notes = [f"Burnish's verdict: {report['verdict']}"]
    if report["winner"] is not None:
        winner = report["candidates"][report["winner"]]
        kind = "lossless" if winner["lossless"] else "lossy"
        note = f"Its winner is `{winner['name']}` on {winner['runtime']}, {kind}"
        if winner["integer_share"] is not None:
            note += f", with {winner['integer_share']:.0%} of the multiplications in integers"
        notes.append(f"{note}.")
        if winner["drop"] and comparison.drop_at_gate_temperature:
            reported = Interval(*(100 * winner["drop"][key] for key in ("value", "low", "high")))
            notes.append(
                f"It reports a drop of {ratio(reported)} at temperature"
                f" {report['gate']['temperature']:.2f}; recomputed at that temperature, it is"
                f" {points(comparison.drop_at_gate_temperature)}."
            )
    if comparison.rival:
        notes.append(
            f"It takes {ratio(comparison.rival.time_ratio)} times the time of its closest rival:"
            f" {comparison.rival.name}."
        )
    notes.append(
        f"The job took {usage.seconds:.0f} s. Summed over its processes, memory peaked at"
        f" {usage.peak_pss_bytes / 1e9:.2f} GB PSS and {usage.peak_rss_bytes / 1e9:.2f} GB RSS."
    )
    return notes


def markdown(comparison: Comparison, settings: Settings, machine: Machine) -> str:
    samples = comparison.report["samples"]
    versions = ", ".join(f"{name} {version}" for name, version in machine.versions.items())
    notes = [
        *burnish_notes(comparison),
        (
            f"Budget {settings.max_drop}, seed {settings.seed}. {len(samples['steering'])} samples"
            f" calibrate and the other {len(samples['held_out'])} are scored, at temperature"
            f" {comparison.temperature:.2f}. Drops are in points; ± is one standard error."
        ),
        (
            f"Batch 1, {settings.threads} threads. A ratio is the median of {ROUNDS} paired rounds,"
            " with its 95% interval."
        ),
        (
            f"{machine.processor} ({', '.join(machine.features)}), {machine.cores} cores,"
            f" {machine.memory_bytes / 1e9:.0f} GB. {versions}."
        ),
    ]
    table = [
        list(COLUMNS),
        ["---", *["---:"] * (len(COLUMNS) - 1)],
        *([name, *cells(row)] for name, row in comparison.rows.items()),
    ]
    return "\n".join(
        [
            f"## {comparison.model} (`{MODELS[comparison.model].hub_name}`)",
            "",
            *(f"| {' | '.join(line)} |" for line in table),
            "",
            *(f"- {note}" for note in notes),
            "",
        ]
    )
