"""Goals other than latency, on the real runtimes. Which load wins is up to the machine."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import burnish
from tests.support import QUICK, QUICK_FLAGS, assert_close, classifier, features, reference


@pytest.mark.parametrize("runtimes", ["onnxruntime", None])
def test_throughput_package_serves_the_load_that_it_was_made_for(cli, model, samples, runtimes):
    made = burnish.optimize(model, samples, goal="throughput", max_latency="5s", runtimes=runtimes)
    made.save(cli.folder / "net.burnish")
    package = burnish.load(cli.folder / "net.burnish")
    report = package.report
    winner = report["candidates"][report["winner"]]
    batch, streams = winner["settings"]["batch"], winner["settings"]["streams"]
    assert report["goal"] == "throughput"
    assert report["latency_limit"] == {"milliseconds": 5000, "met": True}
    assert report["samples"]["shapes"]["x"][0] == report["gate"]["batches_checked"][0] == batch
    assert winner["samples_per_second"] == pytest.approx(
        1000 * batch * streams / winner["milliseconds"]
    )

    calls = [features(batch, seed) for seed in range(8)]
    with ThreadPoolExecutor(streams + 1) as pool:
        for x, logits in zip(calls, pool.map(package, calls), strict=True):
            assert_close(logits, reference(model, x=x))
    cli("run", "net.burnish", "--data", samples, "-o", "out.npz", "--batch", 5).expect(0)
    assert_close(np.load(cli.folder / "out.npz")["logits"], reference(model, **np.load(samples)))

    checked = burnish.verify(package, samples)
    assert checked, str(checked)
    assert checked.report["samples"]["batch"] == batch


def test_limit_that_nothing_meets_fails_the_command_and_keeps_the_quickest(cli, model):
    flags = ("--goal", "throughput", "--max-latency", "0.000001ms", *QUICK_FLAGS)
    finished = cli("optimize", model, *flags).expect(1)
    assert "Nothing was shown to meet the latency limit" in finished.out
    assert "Raise --max-latency above" in finished.out
    assert burnish.load(cli.folder / "net.burnish").report["latency_limit"]["met"] is False


def test_size_is_won_by_the_smallest_verified_candidate():
    package = burnish.optimize(
        classifier(hidden=128), features(64), max_drop="20%", goal="size", **QUICK
    )
    report = package.report
    original, winner = report["candidates"][0], report["candidates"][report["winner"]]
    assert winner["verified"]
    assert winner["bytes"] < original["bytes"] / 2
    assert winner["milliseconds"] > 0
    assert "x smaller than the original" in report["verdict"]
    assert report["candidates"][report["front"][0]]["lossless"]
