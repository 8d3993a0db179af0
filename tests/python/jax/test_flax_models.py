"""Whole Flax models: the import agrees with JAX, and is ONNX that later steps can work on."""

from collections import Counter

import jax
import onnx
import pytest

import burnish
from tests.support import QUICK, assert_close
from tests.support.flax_models import TINY

# Of the cleaned graph: the operators that must be whole, and how many there are of each.
WHOLE = {
    "resnet": {"Conv": 12, "Relu": 10, "Add": 4, "MaxPool": 1, "Transpose": 1, "Mul": 0},
    "vit": {"Conv": 1, "LayerNormalization": 5, "Softmax": 2, "Gelu": 2, "scales": 2},
    "encoder": {"Gather": 1, "LayerNormalization": 5, "Softmax": 2, "Gelu": 2, "scales": 2},
    "lstm": {},
}
# Attention's own products stay float, and so do those inside a loop.
INTEGER_SHARE = {"resnet": 0.99, "vit": 0.9, "encoder": 0.9, "lstm": 0}


@pytest.mark.parametrize("name", TINY)
def test_a_whole_model(name, tmp_path, monkeypatch):
    case, graphs = TINY[name], {}
    variables, is_text = case.variables(), case.batch(1).ndim == 2

    # At this size the cleaned graph is no faster, so only the work folder is sure to hold it.
    def collect(*_):
        for path in set(tmp_path.rglob("*.onnx")) - graphs.keys():
            graphs[path] = onnx.load(path, load_external_data=False).graph

    monkeypatch.setenv("TMPDIR", str(tmp_path))
    package = burnish.optimize(
        case.module,
        case.batch(32),
        params=variables,
        dynamic_axes={"tokens": [1]} if is_text else None,
        max_drop="20%",
        progress=collect,
        **QUICK,
    )
    assert package.report["shipped"], str(package)

    lossless = len(package._core.variants()) - 1
    for rows in (1, 2, 5):
        x = case.batch(rows, seed=rows)
        x = x[:, : 5 + rows].copy() if is_text else x
        outputs = package._core.run_variant(lossless, {package.inputs[0].name: x})
        assert_close(outputs["output"], jax.jit(case.module.apply)(variables, x))

    models = [graph for graph in graphs.values() if [o.name for o in graph.output] == ["output"]]
    models = [graph for graph in models if not any(node.domain for node in graph.node)]
    operators = Counter(node.op_type for node in min(models, key=lambda g: len(g.node)).node)
    operators["scales"] = operators["Mul"] + operators["Div"]  # One for each attention.
    assert {op: operators[op] for op in WHOLE[name]} == WHOLE[name]
    shares = [row["integer_share"] or 0 for row in package.report["candidates"]]
    assert max(shares) >= INTEGER_SHARE[name]
