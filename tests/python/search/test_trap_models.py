"""Models that each hold a trap, judged here by a plain ONNX Runtime without Burnish's gate."""

import subprocess
import sys

import numpy as np
import onnx
import pytest

import burnish
from tests.support.tools import Rewriter, open_plainly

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
# Dynamic int8 takes no convolution.
WITH_PRODUCTS = [
    "handwritten_norm",
    "masked_softmax",
    "negative_tail",
    "saturating_products",
    "tied_embedding",
    "weight_shared_by_branches",
]


@pytest.fixture(scope="module")
def cases(shared, tmp_path_factory):
    folder = tmp_path_factory.mktemp("cases")
    subprocess.run([sys.executable, shared / "cases" / "make_cases.py", folder], check=True)
    assert sorted(path.name for path in folder.iterdir()) == CASES
    return folder


def calls_of(case, rows, batched=True):
    """One for each sample, and one of three samples if the model takes a batch."""
    samples = dict(np.load(case / "samples.npz"))
    calls = [[row] for row in rows]
    if batched and not isinstance(open_plainly(case / "model.onnx").get_inputs()[0].shape[0], int):
        calls.append(rows[-3:])
    return [{name: array[call] for name, array in samples.items()} for call in calls]


def joined(answers):
    return {name: np.concatenate([answer[name] for answer in answers]) for name in answers[0]}


def outputs_of(file, calls, optimize=False):
    session = open_plainly(file, optimize)
    names = [output.name for output in session.get_outputs()]
    return joined([dict(zip(names, session.run(None, call), strict=True)) for call in calls])


def assert_same(got, expected):
    assert list(got) == list(expected)
    for name in expected:
        np.testing.assert_allclose(got[name], expected[name], rtol=1e-3, atol=1e-3)


def relative_error(got, expected):
    return np.linalg.norm(got - expected) / np.linalg.norm(expected)


def checked_error(got, expected):
    """Of the worst output. A detector's scores are small beside its boxes, and must hold too."""
    assert list(got) == list(expected)
    error = max(relative_error(got[name], expected[name]) for name in expected)
    assert error <= BUDGET
    if "detections" in expected:
        assert relative_error(got["detections"][:, 4:], expected["detections"][:, 4:]) <= BUDGET
    return error


@pytest.mark.parametrize("name", CASES)
def test_the_exact_rewrites_keep_the_answers(cases, name, tmp_path):
    calls, rewrite = calls_of(cases / name, [*range(8)]), Rewriter()
    assert "error" not in rewrite("exact", tmp_path, onnx.load(cases / name / "model.onnx"), calls)
    rewrite.close()
    expected = outputs_of(tmp_path / "source.onnx", calls)
    assert (tmp_path / "cleaned.onnx").exists()
    for file in tmp_path.glob("*.onnx"):
        assert_same(outputs_of(file, calls), expected)


@pytest.mark.parametrize(
    ("name", "ranges"),
    [(name, "static") for name in CASES if name != "matmul_in_loop"]
    + [(name, "dynamic") for name in WITH_PRODUCTS],
)
def test_int8_holds_the_budget_and_its_report_is_true(cases, name, ranges, tmp_path):
    model, options = cases / name / "model.onnx", {"metric": "error", "max_drop": BUDGET}
    changed = burnish.quantize(
        model, cases / name / "samples.npz", ranges=ranges, threads=1, **options
    )
    changed.save(tmp_path / "int8.onnx")
    calls = calls_of(cases / name, changed.report["samples"]["held_out"], batched=False)
    got = outputs_of(tmp_path / "int8.onnx", calls, optimize=True)
    error = checked_error(got, outputs_of(model, calls))
    row = changed.report["candidates"][changed.report["winner"]]
    assert row["drop"]["value"] == pytest.approx(error, rel=0.1)
    if name == "weight_shared_by_branches":
        assert row["integer_share"] == pytest.approx(9 / 17)
    else:
        assert row["integer_share"] > 0.95


@pytest.mark.parametrize("name", CASES)
def test_a_search_on_all_runtimes_holds_the_budget(cases, name, tmp_path):
    case, options = cases / name, {"metric": "error", "max_drop": BUDGET, "time_limit": 15}
    burnish.optimize(case / "model.onnx", case / "samples.npz", threads=1, **options).save(tmp_path)
    package = burnish.load(tmp_path)
    report = package.report
    calls = calls_of(case, report["samples"]["held_out"][:24])
    got = joined([package.run(call) for call in calls])
    expected = outputs_of(case / "model.onnx", calls)
    checked_error(got, expected)
    if report["candidates"][report["winner"]]["lossless"]:
        assert_same(got, expected)
    # The gate would hide a wrong rewrite, or a runtime that cannot load it.
    for row in report["candidates"]:
        assert row["outcome"] not in ["failed", *["rejected"] * row["lossless"]], row
    if name == "matmul_in_loop":
        assert not any(row["integer_share"] for row in report["candidates"])
        assert any("Nothing was quantized" in note for note in report["notes"])
