"""Masks among a TensorFlow model's batches. A stand-in for the host spares TensorFlow's start."""

from types import SimpleNamespace

import numpy as np
import pytest

from burnish._base.calls import Parameters
from burnish._sources.adapter import Options
from burnish._sources.source import FrameworkSource
from burnish._sources.tensorflow.adapter import TensorFlowAdapter

SCORES = np.random.default_rng(0).standard_normal((4, 5, 6, 3), np.float32)


class Identity:
    interface = SimpleNamespace(
        name="net",
        version="",
        notes=[],
        inputs=[],
        arguments=None,
        is_keras=True,
        is_double=False,
        parameters=Parameters(["x"], ["x"], ["x"], {}),
    )

    def call(self, request, *operands):
        return SCORES if request == "trace" else list(operands[0].values())


@pytest.mark.parametrize("are_classes", [True, False])
def test_masks_are_labels_if_an_output_scores_them(are_classes):
    masks = SCORES.argmax(-1) if are_classes else SCORES.argmin(-1)
    source = FrameworkSource(TensorFlowAdapter(Identity(), Options()))
    sample = source.read([(SCORES, masks)]).samples.get(1)
    assert ("labels" in sample) == are_classes
    if are_classes:
        np.testing.assert_array_equal(sample["labels"], masks[1])
