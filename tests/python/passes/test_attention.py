"""The rewrites that follow an axis, on what the frameworks really export."""

import numpy as np
import onnx
import pytest
import torch

import burnish
from burnish._sources.torch.quiet import quietly
from tests.support import QUICK
from tests.support.tools import Rewriter, open_plainly

TINY = {
    "hidden_size": 32,
    "intermediate_size": 64,
    "num_attention_heads": 4,
    "num_hidden_layers": 2,
}


def test_a_padded_bert_skips_its_padding_and_gives_the_same_logits():
    from transformers import BertConfig, BertForSequenceClassification

    torch.manual_seed(0)
    sizes = {"hidden_size": 128, "intermediate_size": 512, "num_attention_heads": 4}
    module = BertForSequenceClassification(
        BertConfig(vocab_size=100, num_hidden_layers=2, **sizes)
    ).eval()

    def batch(lengths):
        mask = (torch.arange(96) < torch.tensor(lengths)[:, None]).long()
        return {"input_ids": torch.randint(1, 100, mask.shape) * mask, "attention_mask": mask}

    package = burnish.optimize(module, [batch([5, 9, 12, 3]) for _ in range(4)], batch=4, **QUICK)
    rows = [row for row in package.report["candidates"] if row["name"].startswith("unpadded")]
    assert rows
    assert {row["outcome"] for row in rows} <= {"winner", "lost"}
    fresh = batch([96, 1, 40])
    with torch.no_grad():
        np.testing.assert_allclose(package(**fresh).logits, module(**fresh).logits, atol=1e-5)


class FirstToken(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.encoder = torch.nn.Sequential(
            *(torch.nn.TransformerEncoderLayer(32, 4, 64, batch_first=True) for _ in range(2))
        )

    def forward(self, x):
        return self.encoder(x)[:, 0]


def test_the_heads_of_pytorchs_own_attention_can_be_pruned():
    torch.manual_seed(0)
    # The feed-forward layers have half of the weights, so heads must go too.
    changed = burnish.prune(FirstToken().eval(), torch.randn(64, 10, 32), ratio=0.8, threads=1)
    assert changed.passed
    name = changed.report["candidates"][changed.report["winner"]]["name"]
    assert int(name.removeprefix("pruned ").removesuffix("%")) > 60


def _bert():
    from transformers import BertConfig, BertForSequenceClassification

    def call(batch, tokens):
        mask = (np.arange(tokens) < np.arange(3, 3 + batch)[:, None]).astype(np.int64)
        ids = np.random.default_rng(0).integers(1, 100, mask.shape)
        return {"input_ids": ids, "attention_mask": mask, "token_type_ids": mask * 0}

    module = BertForSequenceClassification(BertConfig(vocab_size=100, **TINY))
    return module, call(2, 4), call(3, 9)


def _dinov2():
    from transformers import Dinov2Config, Dinov2ForImageClassification

    def call(*shape):
        return {"pixel_values": np.random.default_rng(0).standard_normal(shape, np.float32)}

    module = Dinov2ForImageClassification(Dinov2Config(image_size=48, patch_size=8, **TINY))
    return module, call(2, 3, 56, 56), call(3, 3, 40, 72)


@pytest.mark.parametrize("case", [_bert, _dinov2])
def test_attention_is_proved_in_an_export_whose_axes_all_have_their_own_names(case, tmp_path):
    torch.manual_seed(0)
    module, sample, other = case()
    axes = {
        name: {
            axis: torch.export.Dim.DYNAMIC
            for axis, size in enumerate(array.shape)
            if size != other[name].shape[axis]
        }
        for name, array in sample.items()
    }
    tensors = {name: torch.from_numpy(array) for name, array in sample.items()}
    with quietly():
        program = torch.export.export(module.eval(), (), tensors, dynamic_shapes=axes)
        model = torch.onnx.export(program, verbose=False).model_proto
    for value in model.graph.input:
        for axis in axes[value.name]:
            value.type.tensor_type.shape.dim[axis].dim_param = f"{value.name}_{axis}"

    rewrite = Rewriter()
    assert "error" not in rewrite("exact", tmp_path, model, [sample])
    rewrite.close()
    assert "MultiHeadAttention" in {
        n.op_type for n in onnx.load(tmp_path / "fused.onnx").graph.node
    }
    expected = open_plainly(tmp_path / "source.onnx").run(None, other)
    for name in ["restructured", "fused", *["packed"] * ("attention_mask" in sample)]:
        actual = open_plainly(tmp_path / f"{name}.onnx").run(None, other)
        np.testing.assert_allclose(actual[0], expected[0], atol=1e-5)
