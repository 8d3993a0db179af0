"""Check four Flax models at full size, and time a Flax ResNet-50 against the PyTorch one."""

import os

# Set before any library loads, and inherited by every process started from here.
os.environ.update(ORT_DISABLE_TELEMETRY="1", HF_HUB_DISABLE_TELEMETRY="1")
os.environ.update(JAX_PLATFORMS="cpu", TPU_SKIP_MDS_QUERY="1")

import argparse
import statistics
import sys
from contextlib import ExitStack
from importlib import metadata
from pathlib import Path

import exports
import flax_jobs
import numpy as np
from compare import infer, say
from isolation import StepFailed, Worker
from machine import describe_machine
from places import add_shared, add_work
from pytorch import in_new_process, print_table
from table import ratio
from timing import paired_ratio, race

PARTS = ("architectures", "resnet")
ARCHITECTURES = ("ResNet-50", "ViT-S/16", "Encoder", "LSTM")
ORIGINS = ("PyTorch", "Flax")
BUDGETS = {"fp32": None, "int8": "1%"}
SCORED_SAMPLES = 100


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS, help="default: all")
    add_work(parser)
    add_shared(parser)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--time-limit", help="of each search (default: Burnish's own)")
    parser.add_argument("--reuse", action="store_true", help="keep the PyTorch model's packages")
    return parser.parse_args()


def build_packages(
    arguments: argparse.Namespace, export: Path, work: Path
) -> dict[tuple[str, str], Path]:
    packages = {}
    options = {name: getattr(arguments, name) for name in ("seed", "threads", "time_limit")}
    for kind, budget in BUDGETS.items():
        for origin in ORIGINS:
            target = packages[origin, kind] = work / f"{origin}_{kind}_{arguments.seed}.burnish"
            if arguments.reuse and origin == "PyTorch" and target.exists():
                continue
            say(f"optimizing the {origin} ResNet-50 for {kind}")
            with Worker(target.with_suffix(".log")) as job:
                job.call(flax_jobs.optimize, origin, export, target, options | {"max_drop": budget})
    return packages


def compare_resnets(arguments: argparse.Namespace, work: Path) -> list[dict[str, str]]:
    export = work.parent / "resnet50"
    if not exports.is_exported("resnet50", export):
        in_new_process(work, exports.export, "resnet50", arguments.shared.resolve(), export)
    packages = build_packages(arguments, export, work)
    reports = {key: in_new_process(work, flax_jobs.report_of, p) for key, p in packages.items()}
    held_out = reports["Flax", "int8"]["samples"]["held_out"]
    chosen = np.random.default_rng(arguments.seed).permutation(held_out)[:SCORED_SAMPLES]
    samples, _ = exports.read_samples("resnet50", export, chosen.tolist())
    feeds = [{"PyTorch": s["x"], "Flax": flax_jobs.channels_last(s["x"])} for s in samples]

    say("timing")
    with ExitStack() as stack:
        workers, answers = {}, {}
        for (origin, kind), package in packages.items():
            name = f"{origin} {kind}"
            workers[name] = stack.enter_context(Worker(work / f"run_{origin}_{kind}.log"))
            workers[name].hold(flax_jobs.open_package, package, origin)
            answers[name] = np.array([workers[name].call(infer, feed).argmax() for feed in feeds])
        seconds, failures = race(workers, "PyTorch fp32", feeds, arguments.seed)
    if failures:
        raise StepFailed(str(failures))
    return [
        {
            "ResNet-50": name,
            "Winner": flax_jobs.describe(reports[origin, kind]),
            "ms": f"{1000 * statistics.median(seconds[name]):.1f}",
            "Time over PyTorch's": ratio(paired_ratio(seconds[name], seconds[f"PyTorch {kind}"])),
            f"Changed answers of {len(feeds)}": str(sum(answers[name] != answers["PyTorch fp32"])),
        }
        for name, (origin, kind) in zip(workers, packages, strict=True)
    ]


def main() -> int:
    arguments = parse_arguments()
    work = (arguments.work / "flax").resolve()
    work.mkdir(parents=True, exist_ok=True)
    settings = arguments.seed, arguments.threads
    try:
        if "architectures" in arguments.parts:
            say("checking the architectures")
            print_table(
                [in_new_process(work, flax_jobs.check, n, *settings) for n in ARCHITECTURES]
            )
        if "resnet" in arguments.parts:
            print_table(compare_resnets(arguments, work))
    except StepFailed as failure:
        say(f"error: {failure}")
        return 1
    machine = describe_machine()
    versions = machine.versions | {name: metadata.version(name) for name in ("jax", "flax")}
    print(f"{machine.processor} ({', '.join(machine.features)}), {machine.cores} cores.")
    print(", ".join(f"{name} {version}" for name, version in versions.items()))
    return 0


if __name__ == "__main__":
    sys.exit(main())
