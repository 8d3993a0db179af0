"""Optimize real models, send them through each export, and compare the answers with the package's.

The server and the fresh environments are the tests' own.
"""

import argparse
import shutil
import sys
from pathlib import Path
from typing import Any

import numpy as np
from exports import export, is_exported, read_samples
from jobs import Settings, arguments_for, run_optimize
from places import REPOSITORY, add_shared, add_work
from table import grid

import burnish

sys.path.insert(0, str(REPOSITORY))


def row_of(name: str, way: str, exported: Any, answers: Any, wanted: Any, labels: Any) -> Any:
    got = np.concatenate([next(iter(answer.values())) for answer in answers])
    return {
        "Model": name,
        "Way": way,
        "Version": f"{exported.report['name']} on {exported.report['runtime']}",
        "Time over the winner's": f"{exported.report['relative_time']:.2f}",
        "Largest difference": f"{np.abs(got - wanted).max():.1g}",
        "Same answer, %": f"{100 * np.mean(got.argmax(1) == wanted.argmax(1)):.1f}",
        "Top-1, %": f"{100 * np.mean(got.argmax(1) == labels):.1f}",
    }


def rows_of(name: str, shared: Path, folder: Path, work: Path) -> list[dict[str, str]]:
    from tests.support.stock import run_stock
    from tests.support.triton_server import serve

    if not is_exported(name, folder):
        export(name, shared, folder)
    settings = Settings("1%", 0, 2, "2m", peers_only=False, all_rows=False, reuse=False)
    run_optimize(arguments_for(name, folder, work / "package", settings))
    package = burnish.load(work / "package")
    print(package, file=sys.stderr)
    calls, labels = read_samples(name, folder, package.report["samples"]["held_out"])
    wanted = np.concatenate([next(iter(package.run(call).values())) for call in calls])
    rows = []
    for to, runtime in {"onnx": "onnxruntime", "openvino": "openvino"}.items():
        exported = burnish.export(package, work / "exports" / to, to=to)
        print(exported, file=sys.stderr)
        answers = run_stock(runtime, work / "exports" / to, calls, work)
        rows.append(row_of(name, f"Stock {runtime}", exported, answers, wanted, labels))
    exported = burnish.export(package, work / "repository", to="triton", name=name, warmup=True)
    print(exported, file=sys.stderr)
    with serve(work / "repository", work) as server:
        for protocol in ("http", "grpc"):
            answers = server.infer(protocol, name, calls)
            rows.append(row_of(name, f"Triton, {protocol}", exported, answers, wanted, labels))
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", default=["resnet18", "distilbert"])
    add_work(parser)
    add_shared(parser)
    arguments = parser.parse_args()
    rows = []
    for name in arguments.models:
        shutil.rmtree(work := arguments.work.resolve() / "deploy", ignore_errors=True)
        (work / "exports").mkdir(parents=True)
        rows += rows_of(name, arguments.shared, arguments.work / name, work)
    print(*grid(rows), sep="\n")


if __name__ == "__main__":
    main()
