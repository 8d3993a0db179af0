"""A SavedModel in use: tested, and fine-tuned under Keras. It needs TensorFlow, and not JAX."""

import os
from pathlib import Path
from typing import Any

os.environ.update(KERAS_BACKEND="tensorflow")

import keras
import numpy as np
import tensorflow as tf
from digits import SHAPE, BadInput, Digits
from numpy.typing import NDArray

CLASSES = 10
BATCH = 128


def _open(folder: Path) -> tuple[Any, int | None, int]:
    """The model, its batch size if that is fixed, and the width of its output."""
    if not (folder / "saved_model.pb").is_file():
        raise BadInput(f"{folder} holds no SavedModel.\nTrain one, or give another --version.")
    model = tf.saved_model.load(str(folder))
    rows, width = model.signatures["serving_default"].structured_outputs["outputs"].shape
    return model, rows, width


def predict(folder: Path, images: NDArray[np.float32]) -> NDArray[np.float32]:
    """Through the serving signature. The last batch is filled up with earlier images."""
    model, rows, _ = _open(folder)
    serve, size = model.signatures["serving_default"], rows or BATCH
    places = (range(start, start + size) for start in range(0, len(images), size))
    outputs = [serve(inputs=images.take(each, axis=0, mode="wrap"))["outputs"] for each in places]
    return np.concatenate(outputs)[: len(images)]


def fine_tune(folder: Path, train: Digits, test: Digits, epochs: int) -> tuple[Any, float]:
    """Trains the features and a new classifier. Gives the test logits, and the features' change."""
    model, rows, width = _open(folder)
    if width == CLASSES or not model.trainable_variables:
        raise BadInput(f"{folder} is not a features-only model.\nTrain one with --features-only.")
    size = rows or BATCH
    keras.utils.set_random_seed(0)
    features = keras.layers.TFSMLayer(str(folder), call_endpoint="serving_default")
    images = keras.Input(SHAPE, batch_size=rows)
    classifier = keras.Model(images, keras.layers.Dense(CLASSES)(features(images)["outputs"]))
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    classifier.compile(keras.optimizers.Adam(1e-3), loss)

    def batches(digits: Digits) -> Any:
        filled = digits[np.arange(len(digits) + -len(digits) % size) % len(digits)]
        pairs = tf.data.Dataset.from_tensor_slices((filled.images, filled.labels))
        return pairs.batch(size, drop_remainder=True)

    before = [weight.numpy() for weight in features.trainable_weights]
    classifier.fit(batches(train), epochs=epochs, shuffle=False, verbose=2)
    after = [weight.numpy() for weight in features.trainable_weights]
    change = max(float(np.abs(a - b).max()) for a, b in zip(after, before, strict=True))
    return classifier.predict(batches(test), verbose=0)[: len(test)], change
