"""Two networks for digits, and their training."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax

if TYPE_CHECKING:
    from digits import Digits

CLASSES = 10
WIDTHS = (784, 512, 512, CLASSES)
BATCH = 128


@dataclass(frozen=True)
class Network:
    """Its functions take (params, images)."""

    init: Callable[[jax.Array], Any]
    logits: Callable[[Any, Any], Any]
    features: Callable[[Any, Any], Any]
    """Reads all but params["classifier"]."""


def dense_init(key: jax.Array) -> Any:
    weights = jax.nn.initializers.glorot_normal()
    keys = jax.random.split(key, len(WIDTHS) - 1)
    *hidden, classifier = (
        {"kernel": weights(key, shape), "bias": jnp.zeros(shape[1])}
        for key, shape in zip(keys, itertools.pairwise(WIDTHS), strict=True)
    )
    return {"hidden": hidden, "classifier": classifier}


def dense_features(params: Any, images: Any) -> Any:
    x = images.reshape(images.shape[0], WIDTHS[0])
    for layer in params["hidden"]:
        x = jnp.tanh(x @ layer["kernel"] + layer["bias"])
    return x


def dense_logits(params: Any, images: Any) -> Any:
    layer = params["classifier"]
    return dense_features(params, images) @ layer["kernel"] + layer["bias"]


class Cnn(nn.Module):
    classify: bool = True

    @nn.compact
    def __call__(self, x: Any) -> Any:
        for channels in (32, 64):
            x = nn.avg_pool(nn.relu(nn.Conv(channels, (3, 3))(x)), (2, 2), strides=(2, 2))
        x = nn.relu(nn.Dense(256)(x.reshape(x.shape[0], -1)))
        return nn.Dense(CLASSES, name="classifier")(x) if self.classify else x


def cnn_init(key: jax.Array) -> Any:
    return Cnn().init(key, jnp.zeros((1, 28, 28, 1)))["params"]


def cnn_features(params: Any, images: Any) -> Any:
    return Cnn(classify=False).apply({"params": params}, images)


def cnn_logits(params: Any, images: Any) -> Any:
    return Cnn().apply({"params": params}, images)


NETWORKS = {
    "mlp": Network(dense_init, dense_logits, dense_features),
    "cnn": Network(cnn_init, cnn_logits, cnn_features),
}


def train(network: Network, digits: "Digits", epochs: int, seed: int = 0) -> Any:
    optimizer = optax.adam(1e-3)

    def loss(params: Any, images: Any, labels: Any) -> Any:
        logits = network.logits(params, images)
        return optax.softmax_cross_entropy_with_integer_labels(logits, labels).mean()

    @jax.jit
    def step(params: Any, state: Any, images: Any, labels: Any) -> tuple[Any, Any, Any]:
        value, gradients = jax.value_and_grad(loss)(params, images, labels)
        updates, state = optimizer.update(gradients, state)
        return optax.apply_updates(params, updates), state, value

    params = jax.jit(network.init)(jax.random.key(seed))
    state = optimizer.init(params)
    random = np.random.default_rng(seed)
    size = min(BATCH, len(digits))
    for epoch in range(1, epochs + 1):
        losses = []
        for rows in random.permutation(len(digits))[len(digits) % size :].reshape(-1, size):
            params, state, value = step(params, state, digits.images[rows], digits.labels[rows])
            losses.append(float(value))
        print(f"Epoch {epoch}: loss {np.mean(losses):.3f}")
    return params
