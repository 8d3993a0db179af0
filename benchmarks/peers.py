"""Compare Burnish with ONNX Runtime, its quantizer, OpenVINO and NNCF on real models.

Tables go to standard output. The figures behind them go to WORK/MODEL/results_seed_SEED.json,
or with --peers-only to peers_seed_SEED.json.
"""

import os

# Set before any library loads, and inherited by every process started from here.
os.environ.update(
    ORT_DISABLE_TELEMETRY="1",
    HF_HUB_DISABLE_TELEMETRY="1",
    NO_GCE_CHECK="true",
    TPU_SKIP_MDS_QUERY="1",
)

import argparse
import json
import sys
from dataclasses import asdict
from importlib.util import find_spec

from compare import BURNISH, Comparison, compare, say
from exports import export, is_exported
from isolation import StepFailed, Worker
from jobs import BURNISH_COMMAND, Settings
from machine import describe_machine
from models import MODELS
from places import add_shared, add_work
from table import markdown, summary


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--models", nargs="+", choices=list(MODELS), default=list(MODELS), help="default: all"
    )
    add_work(parser)
    add_shared(parser)
    parser.add_argument("--max-drop", default="1%", help="Burnish's budget (default: %(default)s)")
    parser.add_argument("--seed", type=int, default=0, help="splits the samples (default: 0)")
    parser.add_argument("--threads", type=int, default=2, help="for each contender (default: 2)")
    parser.add_argument("--time-limit", help="of each search (default: Burnish's own)")
    parser.add_argument(
        "--peers-only",
        action="store_true",
        help="build and score the peers for a later --reuse; optimize and time nothing",
    )
    parser.add_argument(
        "--all-rows",
        action="store_true",
        help="add rows that are never the rival: OpenVINO fp32 and ONNX Runtime's default int8",
    )
    parser.add_argument(
        "--reuse",
        action="store_true",
        help="keep the peers' models and outputs of an earlier run with the same settings, and its"
        " package if Burnish is the same build; delete one to have only that one rebuilt",
    )
    return parser.parse_args()


def find_obstacle(arguments: argparse.Namespace) -> str | None:
    """What would spoil the run, with the next step."""
    if sys.platform != "linux":
        return "the benchmark reads /proc. Run it on Linux."
    if find_spec("openvino_telemetry"):
        return (
            "openvino-telemetry is installed, and OpenVINO and NNCF would send usage data through"
            f" it.\nRemove it: uv pip uninstall --python {sys.executable} openvino-telemetry"
        )
    if arguments.threads < 1:
        return f"--threads is {arguments.threads}. Give 1 or more."
    if not BURNISH_COMMAND.exists():
        return f"{BURNISH_COMMAND} does not exist.\nInstall Burnish for this Python: pip install ."

    needed = ["onnx", "onnxruntime", "openvino", "nncf", "sympy"]
    if not all(is_exported(model, arguments.work / model) for model in arguments.models):
        needed += ["torch", "timm", "transformers", "onnxscript"]
        if not all((arguments.shared / "data" / name).is_dir() for name in ("imagenet", "sst2")):
            return (
                f"{arguments.shared} does not hold data/imagenet and data/sst2.\n"
                "Name the folder that does with --shared or BURNISH_SHARED."
            )
    if missing := [name for name in needed if not find_spec(name)]:
        return f"{', '.join(missing)} not installed.\npip install -r benchmarks/requirements.txt"
    return None


def benchmark(model: str, arguments: argparse.Namespace) -> Comparison:
    folder = arguments.work / model
    folder.mkdir(parents=True, exist_ok=True)
    if not is_exported(model, folder):
        say("  exporting")
        # In a process of its own, so that PyTorch's memory and threads are gone afterwards.
        with Worker(folder / "export.log") as worker:
            worker.call(export, model, arguments.shared, folder)

    settings = Settings(
        max_drop=None if MODELS[model].lossless else arguments.max_drop,
        seed=arguments.seed,
        threads=arguments.threads,
        time_limit=arguments.time_limit,
        peers_only=arguments.peers_only,
        all_rows=arguments.all_rows,
        reuse=arguments.reuse,
    )
    machine = describe_machine()
    comparison = compare(model, folder, settings)
    results = {"settings": asdict(settings), "machine": asdict(machine), **asdict(comparison)}
    kind = "peers" if settings.peers_only else "results"
    (folder / f"{kind}_seed_{settings.seed}.json").write_text(json.dumps(results, indent=1))
    print(markdown(comparison, settings, machine), flush=True)
    if comparison.job and (failure := comparison.rows[BURNISH].failure):
        raise StepFailed(f"Burnish's package did not run: {failure}")
    return comparison


def main() -> int:
    arguments = parse_arguments()
    if obstacle := find_obstacle(arguments):
        say(f"error: {obstacle}")
        return 2

    status, comparisons = 0, []
    for model in arguments.models:
        say(model)
        try:
            comparisons.append(benchmark(model, arguments))
        except StepFailed as failure:
            say(f"error: {model}: {failure}")
            status = 1
    if comparisons and not arguments.peers_only:
        print(summary(comparisons))
    return status


if __name__ == "__main__":
    sys.exit(main())
