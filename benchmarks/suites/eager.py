"""Race the package of a hub model against the same module in eager PyTorch.

Both get tensors from the libraries' own preprocessing, so Burnish's readers are checked too.
"""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import burnish
from benchmarks.harness.contest import Contest
from benchmarks.harness.jobs import optimize, search_cells
from benchmarks.harness.options import Options
from benchmarks.harness.output import Cells
from benchmarks.harness.timing import Arrays, Runner
from benchmarks.models.data import PHOTOS, SENTENCES, find_data
from benchmarks.models.exports import exported
from benchmarks.models.pretrained import Model

MODELS = {"resnet18": PHOTOS, "distilbert": SENTENCES}


def as_runner(module: Callable[..., Any]) -> Runner:
    import torch

    def run(feed: Arrays) -> Any:
        with torch.inference_mode():
            result = module(**{name: torch.from_numpy(array) for name, array in feed.items()})
        return (result if isinstance(result, torch.Tensor) else result.logits).numpy()

    return run


def open_eager(model: Model, options: Options) -> Runner:
    import torch

    torch.set_num_threads(options.threads)
    return as_runner(model.load(model.hub_name, options.shared).module.eval())


def open_drop_in(package: Path) -> Runner:
    return as_runner(burnish.load(package))


def measure(name: str, options: Options) -> Iterator[Cells]:
    export, folder = exported(name, options), options.folder(name, "eager")
    package, data = folder / f"{name}.burnish", find_data(options.shared, MODELS[name])
    source = f"hf:{export.model.hub_name}"
    job = optimize(source, package, options, data=data, max_drop=options.max_drop)
    contest = Contest(folder, export.read(job.report["samples"]["held_out"]), options)
    contest.enter("Eager", partial(open_eager, export.model, options))
    contest.enter("Package", partial(open_drop_in, package))
    contest.race()
    yield contest.cells("Eager")
    costs = {"Job, s": job.usage.seconds, "Peak memory, GB": job.usage.peak_pss_bytes / 1e9}
    yield contest.cells("Package") | search_cells(job.report) | costs
