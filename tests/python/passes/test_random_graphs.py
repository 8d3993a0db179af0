"""Random graphs before and after each pass, with no gate. BURNISH_GRAPHS=10000 is the long run."""

import os
from collections import Counter

import numpy as np

from tests.support.random_graphs import random_graph
from tests.support.tools import Engine, Rewriter, open_plainly

COUNT = int(os.environ.get("BURNISH_GRAPHS", 200))
EXACT = 1e-4
# The relative error that a version may have. A pruned one is compared with the model that ignores
# the same units, and a refitted one need only run.
TOLERANCES = {
    **dict.fromkeys(["written", "cleaned", "restructured", "joined", "fused"], EXACT),
    **dict.fromkeys(["unpadded", "packed", "smoothed", "centred", "cut"], EXACT),
    "half": 0.02,
    **{
        f"int8 {kind}": 0.25
        for kind in ("weights", "static", "as convolutions", "symmetric", "mixed")
    },
    "refitted": np.inf,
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


def faults_of(seed, rewrite, folder, seen):
    model, calls = random_graph(seed)
    applied = rewrite("all", folder, model, calls)
    if error := applied.pop("error", None):
        if is_the_runtimes_fault(error, folder / "source.onnx"):
            seen["sources that ONNX Runtime refuses"] += 1
        else:
            yield error
    seen.update(applied.keys())
    expected = answers(folder / "source.onnx", calls)
    for name, tolerance in TOLERANCES.items():
        if not (file := folder / f"{name}.onnx").exists():
            continue
        seen[name] += 1
        wanted = answers(folder / "ignoring.onnx", calls) if name == "cut" else expected
        try:
            error = error_of(answers(file, calls), wanted)
        except Exception as failure:
            yield f"{name}: {failure}"
        else:
            if not error <= tolerance:
                yield f"{name}: an error of {error:.3g}"


def test_the_passes_keep_the_answers(tmp_path):
    rewrite, seen = Rewriter(), Counter()
    faults = [
        f"seed {seed}: {fault}"
        for seed in range(COUNT)
        for fault in faults_of(seed, rewrite, tmp_path, seen)
    ]
    rewrite.close()
    print(f"{COUNT} graphs; {dict(seen)}")
    assert not faults, "\n".join(faults)
    rules = ["fuse-pad", "fuse-batch-norm", "fuse-scale-shift", "fold-shapes", "fold-constants"]
    rules += ["merge-transposes", "merge-reshapes", "merge-slices", "merge-nodes", "remove-no-ops"]
    assert [name for name in (*TOLERANCES, *rules) if not seen[name]] == []


def test_the_engine_answers_as_onnxruntime_does_where_it_takes_a_graph(tmp_path):
    rewrite, engine, taken, faults = Rewriter(), Engine(), Counter(), []
    # A value on the edge between two int8 steps may round either way.
    tolerances = dict.fromkeys(["source", "restructured", "joined", "unpadded", "packed"], EXACT)
    tolerances |= dict.fromkeys(["int8 dynamic", "int8 packed"], 0.01)
    for seed in range(COUNT // 2):
        model, calls = random_graph(seed)
        if any(node.op_type == "Conv" for node in model.graph.node):
            continue
        error = rewrite("dynamic", tmp_path, model, calls).get("error")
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
