"""A hub model through `burnish optimize`, against the same module in eager PyTorch.

Both get tensors from the libraries' own preprocessing, so Burnish's readers are checked too.
"""

import json
import statistics
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from compare import infer, say
from isolation import StepFailed, Worker
from jobs import BURNISH_COMMAND
from memory import run_watched
from models import MODELS, Arrays
from runners import Runner
from scoring import fit_temperature, score
from table import points, ratio
from timing import paired_ratio, race

DATA = {"resnet18": "data/imagenet/val", "distilbert": "data/sst2/dev.tsv"}


def _as_runner(model: Callable[..., Any]) -> Runner:
    import torch

    def run(feed: Arrays) -> Any:
        with torch.inference_mode():
            result = model(**{name: torch.from_numpy(array) for name, array in feed.items()})
        return (result if isinstance(result, torch.Tensor) else result.logits).numpy()

    return run


def open_eager(name: str, shared: Path, threads: int) -> Runner:
    import torch

    torch.set_num_threads(threads)
    return _as_runner(MODELS[name].load(MODELS[name].hub_name, shared).module.eval())


def open_drop_in(package: Path) -> Runner:
    import burnish

    return _as_runner(burnish.load(package))


def unpadded_samples(name: str, shared: Path, indices: list[int]) -> tuple[list[Arrays], Any]:
    source = MODELS[name].load(MODELS[name].hub_name, shared)
    feeds = [{key: a[i : i + 1] for key, a in source.inputs.items()} for i in indices]
    if "attention_mask" in source.inputs:
        feeds = [{k: a[:, : f["attention_mask"].sum()] for k, a in f.items()} for f in feeds]
    return feeds, source.labels[indices]


def compare(name: str, shared: Path, work: Path, seed: int, threads: int) -> dict[str, str]:
    say(name)
    package = work / f"{name}.burnish"
    command = [BURNISH_COMMAND, "optimize", f"hf:{MODELS[name].hub_name}", "-o", package, "--json"]
    command += ["--data", shared / DATA[name], "--max-drop", "1%", "--seed", seed]
    status, output, usage = run_watched([*map(str, [*command, "--threads", threads])])
    if status != 0:
        raise StepFailed(f"`burnish optimize` ended with status {status}")
    report = json.loads(output)
    with Worker(work / "samples.log") as worker:
        feeds, labels = worker.call(unpadded_samples, name, shared, report["samples"]["held_out"])

    with Worker(work / "eager.log") as source, Worker(work / "package.log") as ours:
        source.hold(open_eager, name, shared, threads)
        ours.hold(open_drop_in, package)
        before, after = (np.stack([w.call(infer, feed) for feed in feeds]) for w in (source, ours))
        seconds, failures = race({"eager": source, "ours": ours}, "eager", feeds, seed)
    if failures:
        raise StepFailed(str(failures))
    result = score(before, after, labels, fit_temperature(before, labels))
    winner = report["candidates"][report["winner"]]
    return {
        "Model": name,
        "Winner": f"{winner['name']} on {winner['runtime']}",
        "Eager, ms": f"{1000 * statistics.median(seconds['eager']):.1f}",
        "Package, ms": f"{1000 * statistics.median(seconds['ours']):.1f}",
        "Speed-up": ratio(paired_ratio(seconds["eager"], seconds["ours"])),
        "Expected drop": points(result.expected_drop),
        "Labelled drop": points(result.labelled_drop),
        "Job": f"{usage.seconds:.0f} s, {usage.peak_pss_bytes / 1e9:.1f} GB",
    }
