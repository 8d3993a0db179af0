"""Random graphs before and after each pass, with no gate. BURNISH_GRAPHS=10000 is the long run."""

import os
from collections import Counter, defaultdict

import numpy as np
import pytest

from tests.support import normal
from tests.support.random_graphs import random_encoder, random_graph
from tests.support.tools import Engine, Rewriter, open_plainly

COUNT = int(os.environ.get("BURNISH_GRAPHS", 200))
EXACT = 1e-4
EXACT_VERSIONS = ["written", "cleaned", "restructured", "joined", "fused", "unpadded", "packed"]
EXACT_VERSIONS += ["smoothed", "smoothed maps", "centred", "cut"]
INT8 = ["weights", "static", "as convolutions", "symmetric", "mixed", "maps"]
# The relative error that a version may have on the median graph, on nine graphs of ten, and on any.
# A few graphs amplify every rounding, so the last alone would pass a small, systematic fault.
TOLERANCES = {
    **dict.fromkeys(EXACT_VERSIONS, (EXACT, EXACT, EXACT)),
    "half": (0.0006, 0.001, 0.02),
    **dict.fromkeys([f"int8 {kind}" for kind in INT8], (0.016, 0.03, 0.25)),
    "int4 weights": (0.13, 0.3, 2),
    # As a share of the error that the same cut has without the refit.
    "refitted": (0.35, 0.8, 2),
}


def answers(file, calls):
    session = open_plainly(file)
    return [session.run(None, call) for call in calls]


def error_of(actual, expected):
    """Of the worst output, over all calls."""
    errors = []
    for got, wanted in zip(zip(*actual, strict=True), zip(*expected, strict=True), strict=True):
        if [(a.shape, a.dtype) for a in got] != [(a.shape, a.dtype) for a in wanted]:
            return np.nan
        got, wanted = (np.concatenate([a.ravel() for a in arrays]) for arrays in (got, wanted))
        errors.append(np.linalg.norm(got - wanted) / max(np.linalg.norm(wanted), 1e-3))
    return np.max(errors)


def is_the_runtimes_fault(error, source):
    """ONNX Runtime fuses a cast from doubles into a norm, and then has no kernel for it."""
    try:
        open_plainly(source, optimize=True)
    except Exception as refusal:
        return "LayerNormFusion" in error and "LayerNormFusion" in str(refusal)
    return False


def faults_of(seed, rewrite, folder, seen, errors):
    model, calls = random_graph(seed)
    applied = rewrite("all", folder, model, calls)
    if error := applied.pop("error", None):
        if is_the_runtimes_fault(error, folder / "source.onnx"):
            seen["sources that ONNX Runtime refuses"] += 1
        else:
            yield error
    seen.update(applied.keys())
    expected = answers(folder / "source.onnx", calls)
    for name, (_, _, most) in TOLERANCES.items():
        if not (file := folder / f"{name}.onnx").exists():
            continue
        seen[name] += 1
        # Cutting units out must be the same as ignoring them.
        wanted = answers(folder / "ignoring.onnx", calls) if name == "cut" else expected
        try:
            error = error_of(answers(file, calls), wanted)
        except Exception as failure:
            yield f"{name}: {failure}"
            continue
        if name == "refitted":
            error /= max(error_of(answers(folder / "cut.onnx", calls), expected), 0.05)
        errors[name].append(error)
        if not error <= most:
            yield f"{name}: an error of {error:.3g}"


@pytest.mark.parametrize("first", [0, 1], ids=["even seeds", "odd seeds"])
def test_the_passes_keep_the_answers(tmp_path, first):
    rewrite, seen, errors = Rewriter(), Counter(), defaultdict(list)
    faults = [
        f"seed {seed}: {fault}"
        for seed in range(first, COUNT, 2)
        for fault in faults_of(seed, rewrite, tmp_path, seen, errors)
    ]
    rewrite.close()
    print(f"{COUNT // 2} graphs; {dict(seen)}")
    assert not faults, "\n".join(faults)
    rules = ["fuse-pad", "fuse-batch-norm", "fuse-scale-shift", "fold-shapes", "fold-constants"]
    rules += ["merge-transposes", "merge-reshapes", "merge-slices", "merge-nodes", "remove-no-ops"]
    assert [name for name in (*TOLERANCES, *rules) if not seen[name]] == []
    for name, tolerances in TOLERANCES.items():
        assert (np.quantile(errors[name], [0.5, 0.9, 1]) <= tolerances).all(), name


def test_tokens_that_are_copies_merge_without_any_loss(tmp_path):
    rewrite, errors, on_distinct_tokens = Rewriter(), {}, []
    for seed in range(COUNT // 5):
        distinct = [{"x": normal(2, tokens, 16, seed=seed)} for tokens in (40, 57)]
        # Three kinds of token. A little noise decides which copy gets the most attention.
        copies = [call["x"][:, np.arange(call["x"].shape[1]) % 3] for call in distinct]
        copies = [{"x": x + np.float32(EXACT) * normal(*x.shape)} for x in copies]
        error = rewrite("merge", tmp_path, random_encoder(seed), distinct).get("error")
        source, merged = tmp_path / "source.onnx", tmp_path / "merged.onnx"
        assert not error or is_the_runtimes_fault(error, source)
        if merged.exists():
            errors[seed] = error_of(answers(merged, copies), answers(source, copies))
            on_distinct_tokens.append(
                error_of(answers(merged, distinct), answers(source, distinct))
            )
    rewrite.close()
    print(f"{len(errors)} of {COUNT // 5} graphs")
    assert {seed: error for seed, error in errors.items() if not error <= EXACT} == {}
    assert len(errors) >= COUNT / 25
    # Tokens really go.
    assert np.median(on_distinct_tokens) > 10 * EXACT


def test_the_engine_answers_as_onnxruntime_does_where_it_takes_a_graph(tmp_path):
    rewrite, engine, taken, faults = Rewriter(), Engine(), Counter(), []
    # A value on the edge between two int8 steps may round either way.
    tolerances = dict.fromkeys(["source", "restructured", "joined", "unpadded", "packed"], EXACT)
    tolerances |= dict.fromkeys(["int8 dynamic", "int8 packed", "int8 maps"], 0.01)
    for seed in range(COUNT // 2):
        model, calls = random_graph(seed)
        error = rewrite("engine", tmp_path, model, calls).get("error")
        assert not error or is_the_runtimes_fault(error, tmp_path / "source.onnx")
        for name, tolerance in tolerances.items():
            if not (file := tmp_path / f"{name}.onnx").exists():
                continue
            ran = engine(file, calls, threads=1 + seed % 3)
            if ran.rest is not None:
                continue
            taken[name] += 1
            outputs = [[own[output.name] for output in model.graph.output] for own in ran.outputs]
            if ran.error:
                faults.append(f"seed {seed}: {name}: {ran.error}")
            elif not (error := error_of(outputs, answers(file, calls))) <= tolerance:
                faults.append(f"seed {seed}: {name}: an error of {error:.3g}")
    rewrite.close()
    engine.close()
    print(f"{COUNT // 2} graphs; {dict(taken)}")
    assert not faults, "\n".join(faults)
    assert taken.keys() == tolerances.keys()
    assert min(taken["source"], taken["int8 dynamic"]) >= COUNT / 8
