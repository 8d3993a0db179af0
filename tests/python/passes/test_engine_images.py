"""The engine on families of image models with random weights, with no search."""

import io
import warnings
from collections import Counter

import numpy as np
import onnx
import pytest
import timm
import torch

from tests.support import normal
from tests.support.tools import Engine, Rewriter, open_plainly

FAMILIES = [
    "mobilenetv3_small_050",
    "resnet10t",
    "tf_efficientnet_lite0",
    "tinynet_e",
    "regnety_002",
    "convnext_atto",
    "ese_vovnet19b_slim_dw",
    "cs3darknet_focus_s",
]


def exported(name):
    """Its norms have seen some images, so that values keep their size."""
    torch.manual_seed(0)
    module = timm.create_model(name, num_classes=10, exportable=True)
    for layer in module.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1
            torch.nn.init.uniform_(layer.weight, 0.2, 0.5)
            torch.nn.init.uniform_(layer.bias, 0, 0.5)
    images = torch.randn(8, 3, 64, 64)
    module(images)
    axes, file = {"x": {0: "batch", 2: "height", 3: "width"}}, io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            module.eval(), (images,), file, input_names=["x"], dynamic_axes=axes, dynamo=False
        )
    return onnx.load_from_string(file.getvalue())


@pytest.mark.parametrize("name", FAMILIES)
def test_it_is_taken_whole_in_float_and_in_int8(tmp_path, name):
    rewrite, engine = Rewriter(), Engine()
    calls = [{"x": normal(4, 3, 64, 64)}, {"x": normal(1, 3, 96, 32, seed=1)}]
    assert "error" not in rewrite("engine", tmp_path, exported(name), calls)
    rewrite.close()

    def in_onnxruntime(file):
        session = open_plainly(tmp_path / file)
        return np.concatenate([session.run(None, call)[0] for call in calls])

    def in_engine(file):
        ran = engine(tmp_path / file, calls, threads=2)
        assert (ran.rest, ran.error) == (None, ""), file
        return np.concatenate([y for own in ran.outputs for y in own.values()]), Counter(ran.steps)

    expected = in_onnxruntime("source.onnx")
    floats, _ = in_engine("cleaned.onnx")
    rounded, steps = in_engine("int8 maps.onnx")
    engine.close()
    assert np.linalg.norm(floats - expected) < 1e-4 * np.linalg.norm(expected)
    stock = np.linalg.norm(in_onnxruntime("int8 maps.onnx") - expected)
    assert np.linalg.norm(rounded - expected) < 1.5 * stock < 0.5 * np.linalg.norm(expected)
    assert steps["Relu"] + steps["HardSwish"] + steps["Silu"] <= 1, steps
    assert steps["Clip"] <= 2 * steps["Pad"], "only the sizes of a padding are clipped alone"
    onnx.checker.check_model(tmp_path / "int8 maps.onnx")
