"""A search can be repeated."""

import numpy as np
import onnx

import burnish
from tests.support import QUICK, classifier, features


def test_the_same_seed_gives_the_same_candidates(tmp_path):
    onnx.save(classifier(hidden=256), model := tmp_path / "net.onnx")

    def hashes(seed):
        options = {"max_drop": 0.2, "goal": "size", "cache_limit": 0, **QUICK}
        report = burnish.optimize(model, features(200), seed=seed, **options).report
        return {row["name"]: row["hash"] for row in report["candidates"] if row["hash"]}

    first = hashes(1)
    assert len(first) > 2
    assert hashes(1) == first
    other = hashes(2)
    assert other["original"] == first["original"]
    assert other["int8 static"] != first["int8 static"]
    assert np.unique(list(first.values())).size > 2
