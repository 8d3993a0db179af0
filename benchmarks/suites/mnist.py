"""Race the package of the MNIST example's network against the same function in jitted JAX."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import burnish
from benchmarks.harness.contest import Contest, Samples
from benchmarks.harness.isolation import isolated
from benchmarks.harness.jobs import Report, search_cells, search_settings
from benchmarks.harness.options import Options
from benchmarks.harness.output import Cells
from benchmarks.harness.timing import Runner
from benchmarks.models.data import shuffled_digits
from examples.mnist.digits import Digits

MODELS = ("cnn",)
TRAINING, OPTIMIZING = 6000, 2000
EPOCHS = 3


def train_and_optimize(
    name: str, digits: Digits, target: Path, options: Options
) -> tuple[Any, Report]:
    import jax

    from examples.mnist import networks

    network, given = networks.NETWORKS[name], digits[TRAINING : TRAINING + OPTIMIZING]
    params = networks.train(network, digits[:TRAINING], EPOCHS, options.seed)
    settings = search_settings(options) | {"params": params, "max_drop": options.max_drop}
    package = burnish.optimize(network.logits, given.images, given.labels, **settings)
    package.save(target)
    return jax.device_get(params), package.report


def open_jitted(name: str, params: Any) -> Runner:
    import jax

    from examples.mnist.networks import NETWORKS

    function, params = jax.jit(NETWORKS[name].logits), jax.device_put(params)
    return lambda feed: function(params, feed["images"]).block_until_ready()


def open_drop_in(folder: Path) -> Runner:
    package = burnish.load(folder)
    return lambda feed: package(feed["images"])


def measure(name: str, options: Options) -> Iterator[Cells]:
    digits = shuffled_digits(options.shared, np.random.default_rng(options.seed))
    folder, unseen = options.folder("mnist"), digits[TRAINING + OPTIMIZING :]
    package, log = folder / f"{name}.burnish", folder / "optimize.log"
    params, report = isolated(log, train_and_optimize, name, digits, package, options)
    feeds = [{"images": image[np.newaxis]} for image in unseen.images]
    contest = Contest(folder, Samples(feeds, unseen.labels.astype(np.int64), len(feeds)), options)
    contest.enter("Jitted JAX", partial(open_jitted, name, params))
    contest.enter("Package", partial(open_drop_in, package))
    contest.race()
    yield contest.cells("Jitted JAX")
    yield contest.cells("Package") | search_cells(report)
