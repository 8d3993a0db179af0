"""What a package of a part would lose, and what a budget means for the whole pipeline."""

import pytest
import torch
from torch import nn

import burnish
from burnish._pipeline.parts import _is_lossy
from tests.support import QUICK, snapshot
from tests.support.torch_helpers import assert_same, dense, randn

X = randn(3, 4)


class Scaled(nn.Module):
    def __init__(self):
        super().__init__()
        self.fc, self.gain = dense(4, 4), 2.0
        self.eval()

    def activate(self, x):
        return x.relu()

    def forward(self, x):
        return self.activate(self.fc(x)) * self.gain


@pytest.fixture(autouse=True)
def no_grad():
    with torch.no_grad():
        yield


def recorded(module):
    parts = burnish.wrap({"part": module})
    with parts.recording():
        module(X)
    return parts


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    parts = recorded(Scaled())
    parts.optimize(**QUICK)
    parts.save(folder := tmp_path_factory.mktemp("parts"))
    return folder


def test_other_code_is_not_loaded(folder, monkeypatch):
    monkeypatch.setattr(Scaled, "activate", lambda self, x: x.tanh())
    with pytest.raises(burnish.InputError, match="was made from other code or settings"):
        burnish.wrap({"part": Scaled()}).load(folder)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda module: setattr(module, "gain", 3.0), "code or settings have changed"),
        (lambda module: setattr(module.fc, "forward", lambda x: -x), "code or settings have"),
        (lambda module: module.fc.register_forward_hook(lambda *a: -a[2]), "'fc' has a hook"),
        (lambda module: module.fc.train(), "in training mode"),
    ],
)
def test_a_change_after_loading_is_honoured(folder, change, cause):
    module, plain = Scaled(), Scaled()
    burnish.wrap({"part": module}).load(folder)
    change(module)
    change(plain)
    with pytest.warns(burnish.BurnishWarning, match=cause):
        assert_same(module(X), plain(X))


def test_a_hook_inside_a_part_is_refused():
    module = Scaled()
    module.fc.register_forward_hook(lambda *_: None)
    with pytest.raises(burnish.Unsupported, match="its layer 'fc' has a hook"):
        recorded(module).optimize()


def test_a_part_that_leaves_results_in_itself_is_refused():
    class Keeps(Scaled):
        def forward(self, x):
            self.features = self.fc(x)
            return self.features.relu()

    with pytest.raises(burnish.Unsupported, match="each call leaves something in 'features'"):
        recorded(Keeps()).optimize()


def test_another_modules_package_is_replaced_only_if_asked(folder, tmp_path):
    burnish.load(folder / "part.0.burnish").save(tmp_path / "part.0.burnish")
    before, parts = snapshot(tmp_path), recorded(dense(4, 2).eval())
    parts.optimize(**QUICK)
    with pytest.raises(burnish.InputError, match="made from another module"):
        parts.save(tmp_path)
    assert snapshot(tmp_path) == before
    parts.save(tmp_path, replace=True)
    assert burnish.load(tmp_path / "part.0.burnish")(X).shape == (3, 2)


class Pipeline:
    def __init__(self, cancels):
        self.part = dense(128, 128).eval()
        self.cancels = cancels

    def answer(self, x):
        """What is left after cancelling is mostly the part's error."""
        return {"y": self.part(x) - self.cancels * (x @ self.part.weight.T)}


@pytest.mark.parametrize(("cancels", "loose"), [(0, False), (1, False), (0, True)])
def test_a_budget_holds_for_the_pipelines_result(cancels, loose, recwarn):
    pipeline = Pipeline(cancels)
    parts = burnish.wrap(vars(pipeline) if loose else pipeline, "part")
    with parts.recording():
        for seed in range(16):
            pipeline.answer(randn(4, 128, seed=seed))
    parts.optimize(max_drop="3%", metric="error", goal="size", **QUICK)
    warned = [str(w.message) for w in recwarn if "stays lossless" in str(w.message)]
    assert _is_lossy(parts._parts["part"]) == (not warned) == (not cancels and not loose)
    x = randn(64, 128, seed=99)
    found, wanted = pipeline.answer(x)["y"], Pipeline(cancels).answer(x)["y"]
    assert (found - wanted).norm() <= 0.03 * wanted.norm()
