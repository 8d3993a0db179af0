"""Check the saved packages of PyTorch and Flax models with seeded weights, at several batches.

The speed-up is over the framework, in Burnish's own race.
"""

import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

import burnish
from benchmarks.harness.isolation import isolated
from benchmarks.harness.jobs import search_cells, search_settings, winner_of
from benchmarks.harness.options import Options
from benchmarks.harness.output import Cells
from benchmarks.rivals.runners import STOCK_RUNTIMES

TORCH_BATCHES, FLAX_BATCHES = (1, 6), (1, 3, 8)


def check(package: burnish.Package, source: Callable[[Any], Any], inputs: list[Any]) -> Cells:
    with tempfile.TemporaryDirectory() as folder:
        package.save(f"{folder}/package")
        saved = burnish.load(f"{folder}/package")
        pairs = [(np.asarray(saved(x)), np.asarray(source(x))) for x in inputs]
    error = max(np.linalg.norm(ours - theirs) / np.linalg.norm(theirs) for ours, theirs in pairs)
    speedup = winner_of(package.report)["speedup"]
    return search_cells(package.report) | {
        "Input": str(saved.inputs[0]),
        "Speed-up": speedup["value"] if speedup else "not timed",
        "Worst relative error": float(error),
    }


def check_torch(builder: str, shape: tuple[int, ...], options: Options) -> Cells:
    """`builder` is in models/networks.py, or else a model of torchvision."""
    import torch

    from benchmarks.models import networks

    torch.manual_seed(options.seed)
    module = getattr(networks, builder, partial(networks.untrained, builder))().eval()
    package = burnish.optimize(module, torch.randn(16, *shape), **search_settings(options))
    with torch.no_grad():
        return check(package, module, [torch.randn(rows, *shape) for rows in TORCH_BATCHES])


def check_flax(name: str, options: Options) -> Cells:
    import jax

    from tests.support.flax_models import FULL

    case = FULL[name]
    settings = search_settings(options) | {"time_limit": 40, "runtimes": STOCK_RUNTIMES}
    variables, samples = case.variables(), case.batch(8, options.seed)
    package = burnish.optimize(case.module, samples, params=variables, **settings)
    inputs = [case.batch(rows, options.seed + rows) for rows in FLAX_BATCHES]
    return check(package, partial(jax.jit(case.module.apply), variables), inputs)


MODELS = {
    "torch_swin_t": partial(check_torch, "swin_t", (3, 224, 224)),
    "torch_mobilenet": partial(check_torch, "mobilenet_v3_large", (3, 224, 224)),
    "torch_lstm": partial(check_torch, "Lstm", (50, 64)),
    "torch_unet": partial(check_torch, "unet", (3, 128, 128)),
    "flax_resnet50": partial(check_flax, "ResNet-50"),
    "flax_vit": partial(check_flax, "ViT-S/16"),
    "flax_encoder": partial(check_flax, "Encoder"),
    "flax_lstm": partial(check_flax, "LSTM"),
}


def measure(name: str, options: Options) -> Iterator[Cells]:
    yield isolated(options.folder("architectures") / f"{name}.log", MODELS[name], options)
