"""Compare Burnish with ONNX Runtime, its quantizer, OpenVINO and NNCF on real models.

Tables go to standard output. The figures behind them go to WORK/MODEL/results_seed_SEED.json.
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
from pathlib import Path

from compare import BURNISH, BURNISH_COMMAND, Settings, compare, say
from isolation import StepFailed, Worker
from models import MODELS, export, is_exported
from table import describe_machine, markdown

REPOSITORY = Path(__file__).resolve().parent.parent


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--models", nargs="+", choices=list(MODELS), default=list(MODELS), help="default: all"
    )
    parser.add_argument(
        "--work",
        type=Path,
        default=REPOSITORY / "build" / "benchmarks",
        metavar="DIR",
        help="for exports, packages and results (default: build/benchmarks)",
    )
    parser.add_argument(
        "--shared",
        type=Path,
        default=os.environ.get("BURNISH_SHARED") or REPOSITORY.parent / "shared",
        metavar="DIR",
        help="holds data/imagenet and data/sst2 (default: $BURNISH_SHARED, or ../shared)",
    )
    parser.add_argument("--max-drop", default="1%", help="Burnish's budget (default: %(default)s)")
    parser.add_argument("--seed", type=int, default=0, help="splits the samples (default: 0)")
    parser.add_argument("--threads", type=int, default=2, help="for each contender (default: 2)")
    parser.add_argument(
        "--reuse",
        action="store_true",
        help="keep the package and the peers' models of an earlier run with the same settings;"
        " delete one to have only that one rebuilt",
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
    if not all(is_exported(arguments.work / model) for model in arguments.models):
        needed += ["torch", "timm", "transformers", "onnxscript"]
        if not all((arguments.shared / "data" / name).is_dir() for name in ("imagenet", "sst2")):
            return (
                f"{arguments.shared} does not hold data/imagenet and data/sst2.\n"
                "Name the folder that does with --shared or BURNISH_SHARED."
            )
    if missing := [name for name in needed if not find_spec(name)]:
        return f"{', '.join(missing)} not installed.\npip install -r benchmarks/requirements.txt"
    return None


def benchmark(model: str, arguments: argparse.Namespace) -> None:
    folder = arguments.work / model
    folder.mkdir(parents=True, exist_ok=True)
    if not is_exported(folder):
        say("  exporting")
        # In a process of its own, so that PyTorch's memory and threads are gone afterwards.
        with Worker(folder / "export.log") as worker:
            worker.call(export, model, arguments.shared, folder)

    settings = Settings(arguments.max_drop, arguments.seed, arguments.threads)
    machine = describe_machine()
    comparison = compare(model, folder, settings, arguments.reuse)
    results = {"settings": asdict(settings), "machine": asdict(machine), **asdict(comparison)}
    (folder / f"results_seed_{settings.seed}.json").write_text(json.dumps(results, indent=1))
    print(markdown(comparison, settings, machine), flush=True)
    if failure := comparison.rows[BURNISH].failure:
        raise StepFailed(f"Burnish's package did not run: {failure}")


def main() -> int:
    arguments = parse_arguments()
    if obstacle := find_obstacle(arguments):
        say(f"error: {obstacle}")
        return 2

    status = 0
    for model in arguments.models:
        say(model)
        try:
            benchmark(model, arguments)
        except StepFailed as failure:
            say(f"error: {model}: {failure}")
            status = 1
    return status


if __name__ == "__main__":
    sys.exit(main())
