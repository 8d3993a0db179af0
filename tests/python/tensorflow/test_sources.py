"""Keras models and SavedModels as sources."""

import os
import signal
import subprocess
import sys
import time

import numpy as np
import onnx
import pytest

import burnish
import burnish.navigator as nav
from tests.support import QUICK_FLAGS, assert_close, normal
from tests.support.processes import state_of

ONNX = {"runtimes": "onnxruntime"}


def test_its_process_outlives_a_thread_and_dies_with_its_parent():
    script = """
import concurrent.futures, sys
from burnish._sources.tensorflow.process import Process
with concurrent.futures.ThreadPoolExecutor() as pool:
    process = pool.submit(Process).result()
flags = [process.call("os:getenv", name) for name in ("NO_GCE_CHECK", "TPU_SKIP_MDS_QUERY")]
print(process.call("os:getpid"), *flags, "tensorflow" in sys.modules, flush=True)
input()
"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    env = {k: v for k, v in os.environ.items() if k not in ("NO_GCE_CHECK", "TPU_SKIP_MDS_QUERY")}
    with subprocess.Popen([sys.executable, "-c", script], env=env, **pipes) as parent:
        pid, *rest = parent.stdout.readline().split()
        assert rest == ["true", "1", "False"]
        assert state_of(pid) == "T"
        parent.kill()
    deadline = time.monotonic() + 60
    while state_of(pid) != "Z" and time.monotonic() < deadline:
        time.sleep(0.05)
    if state_of(pid) != "Z":
        os.kill(int(pid), signal.SIGKILL)
        pytest.fail("TensorFlow's process outlived its parent")


def rows_of(report):
    return [(row["name"], row["runtime"]) for row in report["candidates"]]


def cnn():
    import keras
    from keras import layers

    keras.utils.set_random_seed(0)
    model = keras.Sequential(
        [
            keras.Input((8, 8, 3), name="image"),
            layers.Conv2D(8, 3, activation="gelu"),
            layers.BatchNormalization(),
            layers.Conv2D(8, 3, groups=2, use_bias=False, activation="hard_swish"),
            layers.Conv2D(8, 1),
            layers.Dropout(0.5),
            layers.GlobalAveragePooling2D(),
            layers.Dense(4),
        ]
    )
    model.layers[1].moving_mean.assign(normal(8))
    return model


def two_inputs():
    """Its inputs are not in the order of the alphabet."""
    import keras

    z, a = keras.Input((4,), name="z"), keras.Input((4,), name="a")
    return keras.Model([z, a], {"minus": z - a, "dense": keras.layers.Dense(2)(z)})


def test_a_keras_model_on_a_dataset(tmp_path):
    import keras
    import tensorflow as tf

    model, x = cnn(), normal(24, 8, 8, 3)
    one_hot = keras.utils.to_categorical(np.argmax(model(x), axis=1), 4)
    data = tf.data.Dataset.from_tensor_slices((x, one_hot)).batch(5)
    package = burnish.optimize(model, data, **ONNX)
    assert rows_of(package.report)[:2] == [("original", "tensorflow"), ("exported", "onnxruntime")]
    assert package.report["gate"]["metric"] == "top1"
    assert str(package.inputs[0]) == "image: float32[batch,8,8,3]"
    assert tf.is_tensor(package(tf.constant(x), training=False))
    with pytest.raises(burnish.UnseenCall, match="'training' is True"):
        package(x, training=True)
    package.save(tmp_path / "net.burnish")
    assert_close(burnish.load(tmp_path / "net.burnish")(np.float64(x)), model(x))
    for path in (tmp_path / "net.burnish").rglob("*.onnx"):
        ops = [node.op_type for node in onnx.load(path, load_external_data=False).graph.node]
        # The channels move to the front once for all three convolutions, and back for the mean.
        layout = [op for op in ops if op in ("Transpose", "Conv")]
        assert layout == ["Transpose", "Conv", "Conv", "Conv", "Transpose"]


def test_a_subclass_with_tokens_of_any_length():
    import keras

    class Tagger(keras.Model):
        def __init__(self):
            super().__init__()
            self.embed = keras.layers.Embedding(20, 6)
            self.lstm = keras.layers.LSTM(5, return_sequences=True)
            self.drop = keras.layers.Dropout(0.5)

        def call(self, tokens, training=True):
            states = self.drop(self.lstm(self.embed(tokens)), training=training)
            return states, {"last": states[:, -1]}

    model, random = Tagger(), np.random.default_rng(0)
    data = [random.integers(20, size=(3, length)) for length in (4, 7, 9)]
    with pytest.raises(burnish.InputError, match="has no weights yet"):
        burnish.optimize(model, data)
    tokens = random.integers(20, size=(2, 12))
    states, more = model(tokens, training=False)
    package = burnish.optimize(model, data, **ONNX)
    assert package.report["shipped"]
    assert_close(package(tokens)[0], states)
    assert_close(package(tokens=tokens)[1]["last"], more["last"])


def test_an_operation_that_cannot_be_converted(tmp_path):
    import tensorflow as tf

    class Centred(tf.Module):
        @tf.function
        def __call__(self, x):
            return tf.math.digamma(2 + tf.abs(x - tf.reduce_mean(x, axis=0)))

    model, data = Centred(), [normal(6, 3, seed=seed) for seed in range(4)]
    with pytest.warns(burnish.BurnishWarning, match="TensorFlow has started with"):
        package = burnish.optimize(model, data, threads=97)
    assert "tf2onnx cannot convert Digamma" in package.report["candidates"][1]["reason"]
    assert "does not count independent samples" in str(package)
    assert_close(package(data[0]), model(data[0]))
    with pytest.raises(burnish.Unsupported, match="Digamma"):
        package.save(tmp_path / "net.burnish")


def test_how_batches_are_read():
    import keras
    import tensorflow as tf

    from burnish._sources.adapter import Options
    from burnish._sources.tensorflow.adapter import open_object

    class Scaled(tf.Module):
        def __call__(self, x, scale=2.0):
            return x * scale

    x, classes = normal(3, 4), np.array([2, 0, 1])
    called = keras.Sequential([keras.layers.Dense(3)])
    called(x)
    for model, batch, inputs, labels in [
        (called, (x, classes, x[:, 0]), {"inputs": ("batch", 4)}, [2, 0, 1]),
        (called, (x, x), {"inputs": ("batch", 4)}, None),
        (two_inputs(), ([x, x], classes), {"z": ("batch", 4), "a": ("batch", 4)}, [2, 0, 1]),
        (Scaled(), (x, classes), {"x": ("batch", 4)}, [2, 0, 1]),
        (Scaled(), (x, np.array(3.0)), {"x": ("batch", 4), "scale": ()}, None),
    ]:
        source = open_object(model, Options())
        spooled = source.read([batch])
        assert spooled.labels == labels
        assert {name: shape for name, _, shape in source.bind(spooled.samples).inputs} == inputs


def test_navigator_names_a_dict_in_sorted_order(tmp_path):
    model, seen = two_inputs(), []
    items = [{"z": normal(2, 4, seed=n), "a": normal(2, 4, seed=9 + n)} for n in range(4)]

    def verify(found, wanted):
        seen.append([sorted(outputs) for outputs in wanted])
        return True

    package = nav.tensorflow.optimize(model, items, verify_func=verify, runners=["OnnxCPU"])
    z, a = items[0]["z"], items[0]["a"]
    with package.get_runner() as runner:
        assert runner.name() == "OnnxCPU"
        assert_close(runner.infer({"input__0": a, "input__1": z})["output__1"], z - a)
    assert seen[0] == [["output__0", "output__1"]] * 4
    assert_close(package.result([z, a])["minus"], z - a)
    nav.package.save(package, tmp_path / "net.nav")
    runner = nav.package.load(tmp_path / "net.nav").get_runner()
    assert_close(runner.infer({"input__0": a, "input__1": z})["output__1"], z - a)


def test_a_keras_file(cli):
    model, x = cnn(), normal(12, 8, 8, 3)
    model.save(cli.folder / "net.keras")
    np.savez(cli.folder / "x.npz", image=x)
    flags = "--data", "x.npz", "--runtime", "onnxruntime", "--threads", "1", "--json"
    report = cli("optimize", "net.keras", *flags, env={"KERAS_BACKEND": "jax"}).expect(0).json()
    assert rows_of(report)[0] == ("original", "tensorflow")
    assert_close(burnish.load(cli.folder / "net.burnish")(x), model(x))


def test_a_keras_file_runs_no_code(tmp_path):
    import keras

    from burnish._sources.tensorflow.load import of_path

    model = keras.Sequential([keras.Input((4,)), keras.layers.Lambda(lambda x: x + 1)])
    model.save(tmp_path / "net.keras")
    with pytest.raises(burnish.InputError, match=r"Lambda.*\nNo code from a file is run"):
        of_path(tmp_path / "net.keras", "net.keras", None)


def test_the_newest_version_of_a_saved_model(cli):
    model, z, a = two_inputs(), normal(3, 4), normal(3, 4, seed=1)
    model.export(str(cli.folder / "net" / "10"), verbose=False)
    (cli.folder / "net" / "9").mkdir()
    (cli.folder / "net" / "9" / "saved_model.pb").write_text("damaged")
    cli("optimize", "net", *QUICK_FLAGS, "-o", "out").expect(0)
    package = burnish.load(cli.folder / "out")
    assert_close(package(z=z, a=a)["minus"], z - a)
    assert_close(package(z=z, a=a)["dense"], model([z, a])["dense"])
    with pytest.raises(burnish.UnseenCall, match="by position"):
        package(z, a)


def test_state_is_refused_and_left_as_it_was():
    import keras
    import tensorflow as tf

    class Holder(tf.Module):
        def __init__(self, step):
            self.step, self.count, self.last = step, 0, tf.zeros(4)
            self.total = tf.Variable(0.0, name="total")

        def __call__(self, x):
            return self.step(self, x)

    def counts(self, x):
        self.count += 1
        return x * self.count

    def remembers(self, x):
        y, self.last = x + self.last, x[0]
        return y

    class Summing(keras.layers.Layer):
        def build(self, shape):
            self.total = self.add_weight((), "zeros", trainable=False, name="total")

        def call(self, x):
            self.total.assign_add(keras.ops.sum(x))
            return x + self.total

    for model, name in [
        (Holder(lambda self, x: x + self.total.assign_add(1.0)), "total"),
        (Holder(counts), "count"),
        (Holder(remembers), "last"),
        (keras.Sequential([keras.Input((4,)), Summing()]), "total"),
    ]:
        with pytest.raises(burnish.Unsupported, match=f"keeps state between calls in '.*{name}'"):
            burnish.optimize(model, normal(2, 4))
        assert not any(variable.numpy() for variable in model.variables)
        assert getattr(model, "count", 0) == 0


def test_refusals():
    import keras
    import tensorflow as tf

    x, text = normal(2, 4), keras.Input((), dtype="string", name="text")
    remembering = keras.Sequential([keras.layers.SimpleRNN(2, stateful=True)])
    remembering.build((2, 3, 4))
    for model, data, options, message in [
        (two_inputs(), {"z": x, "b": x}, {}, r"keys \['z', 'b'\].* are \['z', 'a'\]"),
        (two_inputs(), [], {}, "gave no batches"),
        (two_inputs(), (x, x), {"dynamic_axes": {"z": [1]}}, "that the model fixes"),
        (cnn(), normal(2, 3, 8, 8), {}, "wants channels last"),
        (
            keras.Model(text, keras.layers.Hashing(4)(text)),
            None,
            {},
            "'text' is a tensor of string",
        ),
        (remembering, None, {}, "keeps state between calls"),
        (tf.Module(), x, {}, "cannot be called"),
    ]:
        with pytest.raises(burnish.Error, match=message) as raised:
            burnish.optimize(model, data, **options)
        assert len(str(raised.value).splitlines()) == 2
