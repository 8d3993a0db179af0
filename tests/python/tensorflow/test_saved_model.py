"""SavedModels from JAX functions."""

import contextlib
import json
import pkgutil
import sys
import types

import numpy as np
import pytest

import burnish
from burnish import _saved_model
from burnish._base.files import staged
from burnish._sources.tensorflow import layout
from burnish._sources.tensorflow.messages import printable
from burnish.jax import save_saved_model
from tests.support import REPOSITORY, normal, run_command, snapshot

PARAMS = {"dense": {"kernel": normal(4, 3, seed=1), "bias": normal(3, seed=2)}, "steps": 2}
X = normal(5, 4)


@pytest.mark.parametrize("name", ["", "..", "a/b"])
def test_a_name_is_one_folder(tmp_path, name):
    with pytest.raises(burnish.InputError, match="the name of one folder"):
        layout.free_version(tmp_path, name, 1)


def test_a_version_is_never_replaced(tmp_path):
    for version in ("007", "9"):
        (tmp_path / "net" / version).mkdir(parents=True)
    with pytest.raises(burnish.InputError, match=r"007 exists\.\nGive version 10"):
        layout.free_version(tmp_path, "net", 7)

    target = layout.free_version(tmp_path, "net", 1)
    with pytest.raises(burnish.RuntimeFailure, match="not be written"), staged(target, "") as at:
        at.mkdir()
        (target / "theirs").mkdir(parents=True)
    assert (target / "theirs").is_dir()
    assert sorted(each.name for each in target.parent.iterdir()) == ["007", "1", "9"]


def test_the_newest_version_is_the_highest_whole_one(tmp_path):
    with pytest.raises(burnish.InputError, match=r"holds no saved_model\.pb"):
        layout.newest(tmp_path)
    for version in ("9", "10", "11"):
        (tmp_path / version).mkdir()
    for version in ("9", "10"):
        (tmp_path / version / "saved_model.pb").touch()
    assert layout.newest(tmp_path) == tmp_path / "10"


def test_names_lose_their_escapes():
    assert printable("ä\x1b[2J\n\x9b\u202e") == r"ä\x1b[2J\n\x9b\u202e"


def dense(params, x):
    import jax.numpy as jnp

    layer = params["dense"]
    return jnp.tanh(x.reshape(x.shape[0], -1) @ layer["kernel"] + layer["bias"]) * params["steps"]


def expected(x, kernel=PARAMS["dense"]["kernel"]):
    return np.tanh(x @ kernel + PARAMS["dense"]["bias"]) * 2


def load(folder):
    import tensorflow as tf

    return tf.saved_model.load(str(folder))


@pytest.fixture
def no_processes(monkeypatch):
    """Requests run here, where TensorFlow is loaded already."""
    process = types.SimpleNamespace(call=lambda name, *args: pkgutil.resolve_name(name)(*args))
    for name in ("burnish.jax.Process", "burnish._saved_model.show.Process"):
        monkeypatch.setattr(name, lambda **_: contextlib.nullcontext(process))


def save_polymorphic(path):
    folder = save_saved_model(dense, PARAMS, np.float64(X), path, "net", version=3, gradients=True)
    assert "tensorflow" not in sys.modules
    print(folder)


@pytest.fixture(scope="module")
def polymorphic(tmp_path_factory):
    """Written by a process that must not load TensorFlow. This one may have done so."""
    path = tmp_path_factory.mktemp("models")
    script = f"from {__name__} import save_polymorphic; save_polymorphic({str(path)!r})"
    printed = run_command(["-c", script], REPOSITORY, program=sys.executable).expect(0).out
    folder = path / "net" / "3"
    assert printed == f"{folder}\n"
    assert [each.name for each in (*path.iterdir(), *folder.parent.iterdir())] == ["net", "3"]
    return folder


def test_any_batch_size(polymorphic):
    model = load(polymorphic)
    assert list(model.signatures) == ["serving_default"]
    for rows in (1, 11):
        x = normal(rows, 4, seed=rows)
        served = model.signatures["serving_default"](inputs=x)["outputs"]
        np.testing.assert_allclose(served, expected(x), atol=1e-5)
        np.testing.assert_allclose(model(x), expected(x), atol=1e-5)


def test_parameters_are_variables_that_train(polymorphic):
    import tensorflow as tf

    model = load(polymorphic)
    bias, kernel = model.trainable_variables
    with tf.GradientTape() as tape:
        total = tf.reduce_sum(model(X))
    slopes = 2 * (1 - (expected(X) / 2) ** 2)
    np.testing.assert_allclose(tape.gradient(total, bias), slopes.sum(axis=0), atol=1e-4)
    kernel.assign(np.ones((4, 3), np.float32))
    np.testing.assert_allclose(model(X), expected(X, np.ones((4, 3))), atol=1e-5)


def test_description(polymorphic):
    text = _saved_model.describe(polymorphic.parent, as_json=False)
    assert "Signature serving_default\n  input   inputs: float32[?,4]\n" in text
    assert "  dense/kernel: float32[4,3], trainable\n  steps: int32[]\n" in text


def test_it_is_not_converted_back(polymorphic):
    with pytest.raises(burnish.Unsupported, match=r"written from JAX.*\nOptimize the JAX function"):
        burnish.optimize(load(polymorphic), X)


def test_fixed_sizes_and_pytrees(tmp_path, no_processes):
    import tensorflow as tf

    def pair(params, batch):
        # Its loop needs the batch size.
        rows = [dense(params, row[None])[0] for row in batch["Pixels"]]
        scores = sum(rows) + dense(params, batch["Pixels"]) + batch["more.ids"][:, None]
        return {"scores": scores, "best": (scores.argmax(axis=1), scores > 0)}

    example = {"Pixels": X, "more.ids": np.arange(5)}
    with pytest.raises(burnish.Unsupported, match=r"any batch size.*\nGive batch_sizes"):
        save_saved_model(pair, PARAMS, example, tmp_path, "net")
    folder = save_saved_model(pair, PARAMS, example, tmp_path, "net", batch_sizes=[8, 2], xla=False)

    found = json.loads(_saved_model.describe(folder, as_json=True))
    assert found["kind"] == "saved_model"
    sizes = {each["name"]: each["inputs"][0]["shape"] for each in found["signatures"]}
    assert sizes == {"serving_default": [8, 4], "batch_2": [2, 4]}
    assert not any(variable["trainable"] for variable in found["variables"])

    model = load(folder)
    served = model.signatures["batch_2"](Pixels=X[:2], more_ids=np.int32([1, 2]))
    scores = expected(X[:2]).sum(axis=0) + expected(X[:2]) + [[1], [2]]
    np.testing.assert_allclose(served["scores"], scores, atol=1e-5)
    np.testing.assert_array_equal(served["best_0"], scores.argmax(axis=1))
    x = tf.constant(X[:2])
    with pytest.raises(LookupError, match="gradient"), tf.GradientTape() as tape:
        tape.watch(x)
        tape.gradient(model(x, np.int32([1, 2]))["scores"], x)


def test_a_wrong_model_is_not_kept(tmp_path, no_processes):
    def drifting(params, x):
        return dense(params, x) + (1e-3 if str(x.shape[0]) == "3" else 0)

    with pytest.raises(burnish.RuntimeFailure, match=r"not kept.*batch size 3, 'outputs' has.*\n"):
        save_saved_model(drifting, PARAMS, X, tmp_path / "models", "net")
    assert snapshot(tmp_path) == {}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"batch_sizes": []}, r"batch_sizes is \[\]"),
        ({"batch_sizes": [2, 2]}, "distinct sizes"),
        ({"batch_sizes": [-1]}, "leave it out for any size"),
        ({"version": -1}, "the version is -1"),
        ({"atol": float("nan")}, "the tolerances are nan"),
        ({"example": X[0, 0]}, r"shapes \{'inputs': \[\]\}"),
        ({"example": X[:, :3]}, r"fails on the example.*\n.*function\(params, \*example\)"),
        ({"params": PARAMS | {"mode": "fast"}}, "'mode' is a str"),
        ({"function": lambda params, x: None}, "returns no array"),
    ],
)
def test_refusals(tmp_path, changes, message):
    given = {"function": dense, "params": PARAMS, "example": X, "path": tmp_path, "name": "net"}
    with pytest.raises(burnish.InputError, match=message):
        save_saved_model(**given | changes)
    assert snapshot(tmp_path) == {}


def test_a_loop_has_no_gradients(tmp_path):
    import jax

    def halve(params, x):
        return jax.lax.while_loop(lambda y: y.max() > 1, lambda y: y / 2, dense(params, x))

    with pytest.raises(burnish.Unsupported, match=r"with gradients.*\nLeave out gradients=True"):
        save_saved_model(halve, PARAMS, X, tmp_path, "net", gradients=True)


def test_names_differ_by_more_than_their_case():
    from burnish._saved_model.function import FlatFunction

    example = dict.fromkeys(["inputIds", "B", "b"], np.ones((2, 3), np.float32))
    assert list(FlatFunction(lambda _, x: x["b"], {}, example).example) == ["B", "b_", "inputIds"]
