"""The rewrites that follow an axis, on what the frameworks really export."""

import numpy as np
import torch

import burnish
from support import QUICK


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
