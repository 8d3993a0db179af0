"""Calls a SavedModel as a server would. It imports TensorFlow, and not JAX."""

from pathlib import Path

import tensorflow as tf

from burnish._saved_model.plan import Answer, Trial


def replay(folder: Path, trials: list[Trial]) -> list[Answer]:
    model = tf.saved_model.load(str(folder))
    answers = []
    for trial in trials:
        signature = model.signatures[trial.signature]
        inputs = {name: tf.constant(array) for name, array in trial.inputs.items()}
        outputs = {name: tensor.numpy() for name, tensor in signature(**inputs).items()}
        gradients = []
        if trial.cotangents:
            with tf.GradientTape() as tape:
                tensors = signature(**inputs)
            gradients = tape.gradient(
                [tensors[name] for name in trial.cotangents],
                list(model.trainable_variables),
                [tf.constant(array) for array in trial.cotangents.values()],
                unconnected_gradients=tf.UnconnectedGradients.ZERO,
            )
        answers.append(Answer(outputs, [gradient.numpy() for gradient in gradients]))
    return answers
