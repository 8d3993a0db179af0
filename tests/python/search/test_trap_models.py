"""Models that each hold a trap, judged here by a plain ONNX Runtime without Burnish's gate."""

import subprocess
import sys

import numpy as np
import onnxruntime
import pytest

import burnish

BUDGET = 0.1
CASES = [
    "axes_attribute",
    "boxes_and_scores",
    "broadcast_mask",
    "chained_slices",
    "colliding_names",
    "denormal_weights",
    "handwritten_norm",
    "masked_softmax",
    "matmul_in_loop",
    "narrow_convs",
    "negative_tail",
    "saturating_products",
    "self_concat",
    "shared_bias",
    "tied_embedding",
    "tiny_weights_large_bias",
    "weight_shared_by_branches",
    "weight_through_cast",
]


@pytest.fixture(scope="module")
def cases(shared, tmp_path_factory):
    folder = tmp_path_factory.mktemp("cases")
    subprocess.run([sys.executable, shared / "cases" / "make_cases.py", folder], check=True)
    assert sorted(path.name for path in folder.iterdir()) == CASES
    return folder


def optimize_and_run(case, tmp_path, **options):
    """The report, and for each output the saved package's values beside the source's."""
    burnish.optimize(case / "model.onnx", case / "samples.npz", threads=1, **options).save(tmp_path)
    package = burnish.load(tmp_path)
    settings = onnxruntime.SessionOptions()
    settings.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    settings.intra_op_num_threads = 1
    source = onnxruntime.InferenceSession(case / "model.onnx", settings)
    names = [output.name for output in source.get_outputs()]
    assert [output.name for output in package.outputs] == names

    samples = dict(np.load(case / "samples.npz"))
    held_out = package.report["samples"]["held_out"]
    calls = [[index] for index in held_out[:24]]
    if not isinstance(package.inputs[0].shape[0], int):
        calls.append(held_out[-3:])
    feeds = [{name: array[call] for name, array in samples.items()} for call in calls]
    got = [package.run(feed) for feed in feeds]
    expected = [dict(zip(names, source.run(None, feed), strict=True)) for feed in feeds]
    return package.report, {
        name: [np.concatenate([call[name] for call in side]) for side in (got, expected)]
        for name in names
    }


def relative_error(got, expected):
    return np.linalg.norm(got - expected) / np.linalg.norm(expected)


@pytest.mark.parametrize("name", CASES)
def test_without_a_budget_the_answers_stay(cases, name, tmp_path):
    report, outputs = optimize_and_run(cases / name, tmp_path)
    assert all(row["lossless"] for row in report["candidates"])
    # The gate would hide a wrong clean-up.
    assert not [row for row in report["candidates"] if row["outcome"] in ("rejected", "failed")]
    for got, expected in outputs.values():
        np.testing.assert_allclose(got, expected, rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("name", CASES)
def test_with_a_budget_int8_is_sound(cases, name, tmp_path):
    report, outputs = optimize_and_run(cases / name, tmp_path, metric="error", max_drop=BUDGET)
    for got, expected in outputs.values():
        assert relative_error(got, expected) <= BUDGET
    if name == "boxes_and_scores":
        got, expected = outputs["detections"]
        assert relative_error(got[:, 4:], expected[:, 4:]) <= BUDGET

    # Which row wins depends on the machine. That a sound int8 row exists does not.
    int8 = [row for row in report["candidates"] if row["name"].startswith("int8")]
    assert not [row for row in int8 if row["outcome"] == "failed"]
    if name == "matmul_in_loop":
        assert not int8
        assert any("Nothing was quantized" in note for note in report["notes"])
    else:
        if name == "weight_shared_by_branches":
            assert max(row["integer_share"] or 0 for row in int8) == pytest.approx(9 / 17)
        assert min(row["drop"]["value"] for row in int8 if row["integer_share"]) <= BUDGET
