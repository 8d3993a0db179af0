"""A search can be repeated."""

import burnish
from tests.support import QUICK, classifier, features


def hashes(seed):
    """Of the lossless candidates and of the others, by their names."""
    options = {"max_drop": 0.2, "goal": "size", "cache_limit": 0, "seed": seed, **QUICK}
    rows = burnish.optimize(classifier(hidden=128), features(200), **options).report["candidates"]
    return [
        {row["name"]: row["hash"] for row in rows if row["hash"] and row["lossless"] == lossless}
        for lossless in (True, False)
    ]


def test_the_same_seed_gives_the_same_candidates():
    lossless, lossy = hashes(1)
    assert lossless
    assert len({*lossy.values()} - {*lossless.values()}) > 1
    assert hashes(1) == [lossless, lossy]
    # Another seed gives another calibration set.
    other_lossless, other_lossy = hashes(2)
    assert other_lossless == lossless
    assert {*other_lossy.values()} != {*lossy.values()}
