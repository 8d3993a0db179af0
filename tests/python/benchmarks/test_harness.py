"""The benchmarks' table and arithmetic. Nothing here is timed, and no rival is needed."""

import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pytest

from benchmarks.harness import scoring, timing
from benchmarks.harness.cache import cached
from benchmarks.harness.comparison import against_the_fastest
from benchmarks.harness.machine import Machine
from benchmarks.harness.output import print_table
from benchmarks.page import results
from benchmarks.page.chart import chart_of
from benchmarks.page.tables import section_of
from benchmarks.page.write import generated
from benchmarks.suites.table import SUITES
from tests.support import REPOSITORY

WITHOUT_RIVALS = """
import runpy, sys
for name in "ctranslate2 flax jax nncf onnxruntime openvino timm torch transformers".split():
    sys.modules[name] = None
runpy.run_module("benchmarks", run_name="__main__")
"""


def test_every_suite_is_listed_without_the_rivals():
    command = [sys.executable, "-c", WITHOUT_RIVALS, "--help"]
    done = subprocess.run(command, cwd=REPOSITORY, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    modules = {path.stem for path in (REPOSITORY / "benchmarks" / "suites").glob("*.py")}
    assert set(SUITES) == modules - {"__init__", "table"}
    for name, suite in SUITES.items():
        assert name in done.stdout.split()
        assert callable(suite.module.measure)
        assert set(suite.defaults.get("models", [])) <= set(suite.module.MODELS)


def test_the_interval_of_40_rounds_is_from_the_14th_to_the_27th():
    values = np.random.default_rng(0).permutation(np.arange(1.0, 41)).tolist()
    assert timing.median_interval(values) == timing.Interval(20.5, 14, 27)


def test_a_paired_ratio_ignores_drift():
    drift = [1, 8, 2, 64, 4, 32, 16]
    ratios = [3, 2, 2, 1, 5, 2, 2]
    slow = [speed * ratio for speed, ratio in zip(drift, ratios, strict=True)]
    assert timing.paired_ratio(slow, drift) == timing.Interval(2, 1, 5)


def test_a_round_gives_all_the_same_task_in_a_changing_order():
    order = []
    laps = {name: lambda task, name=name: order.append(name) or task for name in "ab"}
    tasks = list(range(20))
    assert timing.paired_rounds(laps, tasks, seed=0) == {"a": tasks, "b": tasks}
    assert set(zip(order[::2], order[1::2], strict=True)) == {("a", "b"), ("b", "a")}


def test_a_changed_answer_costs_the_gap_between_the_sources_probabilities():
    source = 2 * np.log([[0.6, 0.4], [0.9, 0.1], [0.2, 0.8], [0.3, 0.7]])
    candidate = np.eye(2)[[1, 0, 0, 1]]
    score = scoring.score(source, candidate, np.array([0, 0, 1, 0]), temperature=2)
    assert score.expected_drop.value == pytest.approx((0.2 + 0.6) / 4)
    assert score.expected_drop.standard_error == pytest.approx(0.02**0.5)
    assert (score.accuracy.value, score.labelled_drop.value, score.changed_answers) == (
        0.25,
        0.5,
        2,
    )


def test_the_temperature_makes_the_confidence_the_accuracy():
    logits = np.tile([3 * np.log(4), 0], (5, 1))
    assert scoring.fit_temperature(logits, np.array([0, 0, 0, 0, 1])) == pytest.approx(3, 1e-4)


def test_a_product_is_reused_only_if_it_exists_and_has_the_same_key(tmp_path):
    product, numbers = tmp_path / "model.onnx", iter(range(9))

    def get(key, reuse=True):
        return cached(product, key, reuse, lambda: product.touch() or next(numbers))

    assert [get("a"), get("a"), get("b"), get("b", reuse=False)] == [0, 0, 1, 2]
    product.unlink()
    assert get("b") == 3


def test_a_table_has_the_columns_of_every_row(capsys):
    rows = [{"Name": "a|b", "ms": 1234.5}, {"ms": 0.5, "Lead": timing.Interval(2, 1.5, 3)}]
    print_table("Title", rows, [])
    assert capsys.readouterr().out.splitlines()[2:6] == [
        "| Name | ms | Lead |",
        "| --- | ---: | ---: |",
        "| a\\|b | 1,234 |  |",
        "|  | 0.500 | 2.00 (1.50 to 3.00) |",
    ]


def test_the_page_and_the_chart_are_those_of_the_published_figures():
    for file, text in generated().items():
        assert file.read_text(encoding="utf-8") == text


def test_a_run_replaces_its_own_figures_and_a_loss_is_shown(tmp_path):
    machine = Machine("A <new> CPU", ["avx2"], 2, 1, {"Python": "3.11"})

    def publish(name, ours):
        seconds = {"Burnish": [ours] * 8, "slow": [9] * 8, "quick": [2.468] * 8}
        losses = {"Burnish": 0.00123, "quick": -0.0001}
        comparison = against_the_fastest(f"owner/{name}", "a call", seconds, "Accuracy", losses)
        run = {"suite": "peers", "name": name, "commit": "abc", "budget": "1%"}
        results.publish([comparison], machine, run, tmp_path)

    for name, ours in [("one", 0.1), ("two", 5), ("one", 1)]:
        publish(name, ours)
    (published,) = results.read_all(tmp_path)
    assert [line for line in section_of(published).splitlines() if "quick" in line] == [
        "| one | a call | quick | 2.5 (2.5 to 2.5) | 1,000 | Accuracy | 1% | 0.1 | 0.0 |",
        "| two | a call | quick | 0.49 (0.49 to 0.49), **slower** | 5,000 | Accuracy | 1% | 0.1 | 0.0 |",  # noqa: E501
    ]
    texts = "".join(ElementTree.fromstring(chart_of(published)).itertext())
    assert "A <new> CPU" in texts
    assert "Burnish, 2.5x" in texts
