"""The host service that converts opsets and inlines local functions."""

import onnx
import pytest
from onnx import helper

import burnish
from burnish._onnx import convert
from tests.support import assert_close, make_model, normal, reference, value


def converted(source, opset, folder):
    onnx.save(source, folder / "from.onnx")
    convert(folder / "from.onnx", folder / "to.onnx", opset)
    return onnx.load(folder / "to.onnx")


def test_an_attribute_becomes_an_input(tmp_path):
    node = helper.make_node("Unsqueeze", ["x"], ["y"], axes=[1])
    source = make_model([node], [value("x", [3])], [value("y", [3, 1])], opset=11)
    result = converted(source, 13, tmp_path)
    assert result.opset_import[0].version == 13
    assert_close(reference(result, x=normal(3)), normal(3)[:, None])


def test_a_failure_gives_the_reason(tmp_path):
    node = helper.make_node("Gelu", ["x"], ["y"])
    source = make_model([node], [value("x", [3])], [value("y", [3])], opset=20)
    with pytest.raises(burnish.Unsupported, match=r"from opset 20 to 13: .*Gelu.*\nExport it"):
        converted(source, 13, tmp_path)
