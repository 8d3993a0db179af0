"""burnish.optimize and burnish.verify: their data, options and callbacks.

Tests of `verify=` ask for the engine: another runtime than the source's always calls it.
"""

import signal
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest

import burnish
from tests.support import (
    ON_ENGINE,
    QUICK,
    assert_close,
    classifier,
    features,
    reference,
    two_by_two,
)

X = features(12)
Y = np.arange(12) % 4
PARTS = (slice(0, 5), slice(5, 10), slice(10, 12))


def refilled():
    """A loader that reuses its buffer."""
    buffer = np.empty((4, 16), np.float32)
    for start in range(0, 12, 4):
        buffer[:] = X[start : start + 4]
        yield buffer


@pytest.mark.parametrize(
    ("make", "labelled"),
    [
        pytest.param(lambda: X, False, id="array"),
        pytest.param(lambda: np.asfortranarray(X).astype(">f8"), False, id="odd array"),
        pytest.param(lambda: {"x": X, "labels": Y}, True, id="dict"),
        pytest.param(lambda: [X[part] for part in PARTS], False, id="list"),
        pytest.param(refilled, False, id="generator"),
        pytest.param(lambda: ([X[part]] for part in PARTS), False, id="wrapped"),
        pytest.param(lambda: ({"x": X[p], "labels": Y[p]} for p in PARTS), True, id="dicts"),
        pytest.param(lambda: ((X[part], Y[part]) for part in PARTS), True, id="pairs"),
        pytest.param(lambda: [[{"x": X[p]}, Y[p].tolist()] for p in PARTS], True, id="dict pairs"),
    ],
)
def test_forms_of_data(model, make, labelled):
    seen = []

    def remember(outputs, expected):
        seen.extend(call["logits"] for call in expected)
        return True

    report = burnish.optimize(model, make(), verify=remember, **ON_ENGINE).report
    assert (report["samples"]["count"], report["samples"]["labelled"]) == (12, labelled)
    # The source's answers show that the samples arrived unchanged.
    answers = reference(model, x=X)
    rows = np.concatenate(seen)
    nearest = np.abs(rows[:, None] - answers).sum(axis=2).argmin(axis=1)
    assert_close(rows, answers[nearest])
    assert set(nearest) >= set(report["samples"]["held_out"])


def test_shapes_may_vary_between_batches():
    batches = ({"z": features(3)[:, :width], "a": features(3)[:, :width]} for width in (2, 9, 5))
    package = burnish.optimize(two_by_two(), batches, **QUICK)
    assert package.report["samples"]["count"] == 9
    assert_close(package(X, X)[1], 2 * X)


@pytest.mark.parametrize(
    ("data", "labels", "message"),
    [
        ((X, X), None, "tuple of 2 items without names.\n.*matched by name"),
        ((X, Y), None, "Give labels as labels="),
        ([(X, X)], None, "batch 0 is 2 items without names"),
        ([(X, Y, Y)], None, "batch 0 is 3 items without names"),
        ([(X, Y[:5])], None, "batch 0 has 5 labels"),
        ([(X, Y), X], None, "batch 1 holds an unnamed array, but batch 0 holds .* and labels"),
        ([{"x": X}, {"y": X}], None, "batch 1 holds 'y', but batch 0 holds 'x'"),
        (["a sentence"], None, "Write text to a file"),
        ({"x": X, "file": ["a"] * 12}, None, "'file' holds <U1, not numbers"),
        (iter([]), None, "no batches"),
        (7, None, "the data is of type int"),
        (X, Y[:5], "5 labels for 12 samples"),
        (X, np.eye(4)[Y], "their argmax"),
        (X, ["cat"] * 12, "not a class number"),
        (X, Y / 3, "not a class number"),
    ],
)
def test_bad_data(model, data, labels, message):
    with pytest.raises(burnish.InputError, match=message):
        burnish.optimize(model, data, labels)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_drop": 1}, "max_drop 1 would allow a drop of 100%.\nWrite 1% or 0.01"),
        ({"max_drop": -0.01}, "not a share"),
        ({"time_limit": "soon"}, "90s, 10m or 1h"),
        ({"goal": "throughput", "max_latency": 0}, "the latency limit is 0 s"),
        ({"batch": 1.5}, "batch=1.5 is not a whole number"),
        ({"seed": -1}, "seed=-1 is not a whole number from 0"),
        ({"metric": 3}, "metric=3 is not a name or a function"),
        ({"verify": True}, "verify=True is not a function"),
        ({"verify": lambda outputs, expected: None}, "verify returned NoneType"),
    ],
)
def test_bad_option(model, options, message):
    with pytest.raises(burnish.InputError, match=message):
        burnish.optimize(model, X, **ON_ENGINE, **options)


def test_bad_model():
    with pytest.raises(burnish.InputError, match="the model is of type dict"):
        burnish.optimize({}, X)


def test_options_reach_the_engine(model):
    options = {"max_drop": "0.7%", "atol": 0.002, "rtol": 0.003, "batch": np.int64(2), "seed": 7}
    report = burnish.optimize(model, X, Y, time_limit="5m", **options, **QUICK).report
    gate = {"max_drop": 0.007, "metric": "top1", "atol": 0.002, "rtol": 0.003}
    assert report["gate"].items() >= gate.items()
    assert report["samples"].items() >= {"seed": 7, "batch": 2, "labelled": True}.items()


def test_a_model_proto_without_data():
    source = classifier()
    package = burnish.optimize(source, shapes={"x": (3, 16)}, **QUICK)
    assert source == classifier()
    assert package.report["samples"]["shapes"] == {"x": [3, 16]}
    assert_close(package(X), reference(source, x=X))


def test_verify_gets_two_sequences(model):
    calls = []

    def check(outputs, expected):
        assert len(list(outputs)) == len(list(outputs)) == len(expected) == len(outputs[:]) > 0
        assert not expected[-1]["logits"].flags.writeable
        calls.append(outputs)
        pairs = zip(outputs, expected, strict=True)
        return np.all([np.allclose(a["logits"], b["logits"], atol=1e-3) for a, b in pairs])

    assert burnish.optimize(model, X, verify=check, **ON_ENGINE).report["winner"] != 0
    assert calls[0][0]["logits"].shape[1] == 4


def test_verify_can_reject(model):
    report = burnish.optimize(model, X, verify=lambda *_: np.False_, **ON_ENGINE).report
    assert report["winner"] == 0
    assert any("verify" in row["reason"] for row in report["candidates"])


@pytest.fixture(scope="module")
def wide(tmp_path_factory):
    """Large enough for a lossy candidate to be smaller."""
    path = tmp_path_factory.mktemp("wide") / "wide.onnx"
    onnx.save(classifier(hidden=128), path)
    return path


def test_a_metric_of_the_users(wide):
    def constant(outputs, expected):
        assert outputs["logits"].shape == expected["logits"].shape
        return np.float32(0.25)

    data = features(200)
    package = burnish.optimize(wide, data, max_drop=0.1, goal="size", metric=constant, **QUICK)
    report = package.report
    assert report["gate"]["metric"] == "custom"
    assert {row["drop"]["value"] for row in report["candidates"] if row["drop"]} == {0.25}
    assert report["candidates"][report["winner"]]["lossless"]
    assert burnish.verify(package, data, metric=constant)


class Mine(Exception):
    pass


@pytest.mark.parametrize("error", [Mine("mine"), burnish.RuntimeFailure("mine")], ids=repr)
@pytest.mark.parametrize("callback", ["verify", "metric", "progress", "data"])
def test_a_callbacks_exception_propagates_unchanged(wide, callback, error):
    def fail(*_):
        raise error

    options = {"data": features(200), callback: map(fail, [0]) if callback == "data" else fail}
    with pytest.raises(type(error)) as caught:
        burnish.optimize(wide, max_drop=0.1, goal="size", **options, **ON_ENGINE)
    assert caught.value is error


def test_progress(model, capfd):
    states = []
    burnish.optimize(model, X, progress=lambda *state: states.append(state), **QUICK)
    assert all(step and done <= total for step, done, total in states)
    burnish.optimize(model, X, **QUICK)
    assert capfd.readouterr() == ("", "")
    burnish.optimize(model, X, progress=True, **QUICK)
    assert capfd.readouterr().err.startswith(states[0][0] + "\n")


@pytest.fixture
def default_interrupt():
    """A shell starts its background jobs with SIGINT ignored."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    assert signal.signal(signal.SIGINT, before) is signal.default_int_handler


def interrupt_at_third_step(times):
    steps = set()

    def progress(step, _done, _total):
        if step not in steps:
            steps.add(step)
            for _ in range(times if len(steps) == 3 else 0):
                signal.raise_signal(signal.SIGINT)

    return progress


def test_ctrl_c_returns_the_best_verified_result(wide, default_interrupt):
    with pytest.warns(burnish.BurnishWarning, match="interrupted"):
        package = burnish.optimize(wide, X, max_drop=0.1, progress=interrupt_at_third_step(1))
    assert package.report["ended_early"] == "interrupted"
    assert_close(package(X), reference(wide, x=X))


def test_second_ctrl_c_raises(wide, default_interrupt):
    with pytest.raises(KeyboardInterrupt):
        burnish.optimize(wide, X, max_drop=0.1, progress=interrupt_at_third_step(2))


def test_from_another_thread(model):
    with ThreadPoolExecutor(1) as pool:
        package = pool.submit(burnish.optimize, model, X, **QUICK).result()
    assert_close(package(X), reference(model, x=X))


def test_verify(saved):
    passed = burnish.verify(saved, X)
    assert passed
    assert passed.report["verdict"] in str(passed)
    failed = burnish.verify(burnish.load(saved), [X], min_speedup=1000)
    assert not failed
    assert failed.report["failures"]
