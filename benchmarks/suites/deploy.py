"""Optimize real models, send them through each export, and compare the answers with the package's.

The server and the fresh environments are the tests' own.
"""

import shutil
from collections.abc import Iterable, Iterator

import numpy as np

import burnish
from benchmarks.harness.options import Options
from benchmarks.harness.output import Cells
from benchmarks.harness.scoring import Logits
from benchmarks.harness.timing import Arrays
from benchmarks.models.exports import exported
from tests.support.stock import run_stock
from tests.support.triton_server import serve

MODELS = ("resnet18", "distilbert")


def joined(answers: Iterable[Arrays]) -> Logits:
    return np.concatenate([output for answer in answers for output in answer.values()])


def measure(name: str, options: Options) -> Iterator[Cells]:
    export = exported(name, options)
    job = export.optimize(folder := export.folder / "deploy.burnish", options)
    package, samples = burnish.load(folder), export.read(job.report["samples"]["held_out"])
    wanted = joined(map(package.run, samples.feeds))

    def row(way: str, result: burnish.Exported, got: Logits) -> Cells:
        return {
            "Way": way,
            "Version": f"{result.report['name']} on {result.report['runtime']}",
            "Time over the winner's": result.report["relative_time"],
            "Largest difference": float(np.abs(got - wanted).max()),
            "Same answer, %": 100 * np.mean(got.argmax(1) == wanted.argmax(1)),
            "Top-1, %": 100 * np.mean(got.argmax(1) == samples.labels),
        }

    shutil.rmtree(work := options.folder("deploy"))
    targets = options.folder("deploy", "exports")
    for to, runtime in {"onnx": "onnxruntime", "openvino": "openvino"}.items():
        result = burnish.export(package, targets / to, to=to)
        answers = run_stock(runtime, targets / to, samples.feeds, work)
        yield row(f"Stock {runtime}", result, joined(answers))
    result = burnish.export(package, work / "repository", to="triton", name=name, warmup=True)
    with serve(work / "repository", work) as server:
        for way in ("http", "grpc"):
            yield row(f"Triton, {way}", result, joined(server.infer(way, name, samples.feeds)))
