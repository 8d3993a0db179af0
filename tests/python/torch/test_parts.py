"""Modules inside a pipeline: recorded, optimized and put in place."""

import copy
import inspect
import pickle
import subprocess
import sys
import warnings
from collections import namedtuple
from types import SimpleNamespace

import pytest
import torch
from torch import nn

import burnish
from burnish._samples.recording import Recording
from tests.support import QUICK, assert_close, snapshot
from tests.support.torch_helpers import layers_run, randn

EAGER = {"runtimes": "torch", "threads": 1}


class Encoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.fc = nn.Linear(4, 6)
        self.width = 6

    def forward(self, x, scale=1.0):
        return self.fc(x).relu() * scale


class Pipeline(nn.Module):
    def __init__(self, seed=0):
        super().__init__()
        torch.manual_seed(seed)
        self.encoder = Encoder()
        self.head = nn.Sequential(nn.Sequential(nn.Linear(6, 2)))
        self.eval()

    def forward(self, x, **options):
        return self.head(self.encoder(x, **options) + 1)


NAMES = ("encoder", "head.0")


def rows(count, seed=0):
    return randn(count, 4, seed=seed)


def originals_run(pipeline):
    """A list that grows whenever PyTorch runs a layer inside a part."""
    return layers_run({name: pipeline.get_submodule(name) for name in ("encoder.fc", "head.0.0")})


@pytest.fixture(autouse=True)
def no_grad():
    with torch.no_grad():
        yield


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    pipeline = Pipeline()
    pipeline.encoder.register_forward_hook(lambda _module, _args, output: output + 5)
    parts = burnish.wrap(pipeline, *NAMES)
    with parts.recording():
        for seed, count in enumerate([2, 3, 3, 3, 5]):
            pipeline(rows(count, seed))
        pipeline(rows(2), scale=2.0)
    parts.optimize(**QUICK)
    folder = tmp_path_factory.mktemp("parts")
    parts.save(folder)
    return SimpleNamespace(pipeline=pipeline, parts=parts, folder=folder)


@pytest.fixture
def loaded(made):
    pipeline = Pipeline()
    parts = burnish.wrap(pipeline, *NAMES)
    parts.load(made.folder)
    return SimpleNamespace(pipeline=pipeline, parts=parts, ran=originals_run(pipeline))


def test_each_kind_gets_a_package_timed_at_its_usual_batch(made):
    batches = {
        name: [package.report["samples"]["batch"] for package in packages]
        for name, packages in made.parts.packages.items()
    }
    assert batches == {"encoder": [3, 2], "head.0": [3]}
    assert sorted(path.name for path in made.folder.iterdir()) == [
        "encoder.0.burnish",
        "encoder.1.burnish",
        "head.0.0.burnish",
    ]
    assert str(made.parts).startswith(f"encoder:\n{made.parts.packages['encoder'][0]}")
    summary = made.parts.packages["encoder"][0]._repr_html_()
    assert made.parts._repr_html_().startswith(f"<h4>encoder</h4>{summary}")


def test_a_parts_own_hook_runs_once(made):
    plain = Pipeline()
    assert_close(made.pipeline.encoder(rows(7)), plain.encoder(rows(7)) + 5)


@pytest.mark.parametrize("options", [{}, {"scale": 2.0}])
def test_the_fast_versions_run(loaded, options):
    assert_close(loaded.pipeline(rows(7), **options), Pipeline()(rows(7), **options))
    assert loaded.ran == []


def test_a_saved_part_is_an_ordinary_package(made):
    package = burnish.load(made.folder / "encoder.0.burnish")
    assert_close(package(rows(2)), Pipeline().encoder(rows(2)))


def test_an_unseen_kind_falls_back_with_one_warning(loaded):
    with pytest.warns(burnish.BurnishWarning) as caught:
        for scale in (3.0, 3.0, 4.0):
            assert_close(loaded.pipeline(rows(2), scale=scale), Pipeline()(rows(2), scale=scale))
    assert len(caught) == 2
    assert "'encoder' runs the original for a kind of call that was" in str(caught[0].message)
    assert loaded.ran == ["encoder.fc"] * 3


def test_another_type_is_another_kind(loaded):
    message = r"'x' is float64\[2, 4\], not float32"
    with pytest.warns(burnish.BurnishWarning, match=message), pytest.raises(RuntimeError):
        loaded.pipeline(rows(2).double())


def test_training_falls_back_and_has_gradients(loaded):
    loaded.pipeline.train()
    with pytest.warns(burnish.BurnishWarning, match="in training mode") as caught:
        for _ in range(2):
            with torch.enable_grad():
                loaded.pipeline(rows(2)).sum().backward()
    assert len(caught) == 2
    assert loaded.pipeline.encoder.fc.weight.grad.abs().sum() > 0

    loaded.ran.clear()
    loaded.pipeline.eval()(rows(2))
    assert loaded.ran == []


def test_an_input_keeps_its_gradient(loaded):
    x = rows(2).requires_grad_()
    with torch.enable_grad(), pytest.warns(burnish.BurnishWarning, match="needs a gradient"):
        loaded.pipeline(x).sum().backward()
    assert x.grad.abs().sum() > 0


@pytest.mark.parametrize(
    "change",
    [
        lambda encoder: encoder.fc.weight.mul_(2),
        lambda encoder: setattr(encoder.fc, "bias", nn.Parameter(torch.ones(6))),
        lambda encoder: setattr(encoder, "fc", nn.Linear(4, 6)),
        lambda encoder: encoder.fc.bias.data[3:4].add_(9),
        lambda encoder: encoder.fc.bias.detach().numpy().fill(9),
    ],
    ids=["in place", "parameter", "layer", "data", "numpy"],
)
def test_changed_weights_are_not_served_from_the_old_package(loaded, change):
    encoder = loaded.pipeline.encoder
    change(encoder)
    with pytest.warns(burnish.BurnishWarning, match="'encoder' .* its weights have changed"):
        assert_close(encoder(rows(2)), encoder.fc(rows(2)).relu())
    assert loaded.parts.packages["encoder"] == ()


def test_the_same_weights_may_be_loaded_again(loaded):
    loaded.pipeline.load_state_dict(Pipeline().state_dict())
    loaded.pipeline(rows(2))
    assert loaded.ran == []


def test_load_refuses_other_weights_and_changes_nothing(made):
    pipeline = Pipeline()
    pipeline.head[0][0].bias.add_(1)
    parts = burnish.wrap(pipeline, *NAMES)
    with pytest.raises(burnish.InputError, match=r"'head\.0' in .* was made from other weights"):
        parts.load(made.folder)
    assert parts.packages == {"encoder": (), "head.0": ()}


def test_load_says_what_is_missing(made, tmp_path):
    parts = burnish.wrap(Pipeline(), "encoder", "head")
    with pytest.raises(burnish.InputError, match="has no package for the parts"):
        parts.load(tmp_path)
    with pytest.warns(burnish.BurnishWarning, match="no package for the part 'head'"):
        parts.load(made.folder)
    assert len(parts.packages["encoder"]) == 2


def test_save_removes_only_its_own_stale_packages(made, tmp_path):
    made.parts.save(tmp_path)
    (tmp_path / "notes.txt").write_text("mine")
    before = snapshot(tmp_path)
    made.parts.packages["encoder"][0].save(tmp_path / "encoder.2.burnish")
    made.parts.save(tmp_path)
    assert snapshot(tmp_path) == before

    (tmp_path / "encoder.2.burnish").mkdir()
    (tmp_path / "encoder.2.burnish/thesis.txt").write_text("mine")
    with pytest.raises(burnish.InputError, match="is not a plain package"):
        made.parts.save(tmp_path)
    assert (tmp_path / "encoder.2.burnish/thesis.txt").read_text() == "mine"


def test_a_wrapped_module_looks_the_same(loaded):
    encoder = loaded.pipeline.encoder
    assert type(encoder) is Encoder
    assert encoder.width == 6
    assert list(loaded.pipeline.state_dict()) == list(Pipeline().state_dict())
    assert list(inspect.signature(encoder.forward).parameters) == ["x", "scale"]


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_copy_runs_its_own_weights(made, duplicate):
    pipeline = Pipeline()
    burnish.wrap(pipeline, *NAMES).load(made.folder)
    twin = duplicate(pipeline)
    twin.head[0][0].bias.add_(1)
    assert_close(twin(rows(2)), pipeline(rows(2)) + 1)


def test_unwrap(loaded):
    loaded.parts.unwrap()
    loaded.pipeline(rows(2))
    assert loaded.ran == ["encoder.fc", "head.0.0"]
    assert vars(loaded.pipeline.encoder).keys() == vars(Pipeline().encoder).keys()


class Counts(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("count", torch.zeros(()))

    def forward(self, x):
        return x + self.count.add_(1)


class TakesAnObject(nn.Module):
    def forward(self, x, cache):
        return x + cache.offset


def test_parts_that_cannot_be_optimized_do_not_lose_the_others():
    modules = {
        "state": Counts(),
        "object": TakesAnObject(),
        "in_place": nn.ReLU(inplace=True),
        "idle": nn.Tanh(),
        "good": nn.Linear(4, 2),
    }
    parts = burnish.wrap({name: module.eval() for name, module in modules.items()})
    with parts.recording():
        for step in (1, 2):
            assert_close(modules["state"](rows(2)), rows(2) + step)
            assert_close(modules["object"](rows(2), SimpleNamespace(offset=3)), rows(2) + 3)
            modules["good"](modules["in_place"](rows(2)))
    with pytest.warns(burnish.BurnishWarning) as caught:
        parts.optimize(**QUICK)
    state, foreign, in_place, idle = (str(warning.message) for warning in caught)
    assert "'state' is not optimized: state keeps state between calls in 'count'" in state
    assert "'object' is not optimized" in foreign
    assert "SimpleNamespace" in foreign
    assert "'in_place' is not optimized: it changes an input in place" in in_place
    assert "'idle' is not optimized: no call of it was recorded" in idle
    assert [name for name, packages in parts.packages.items() if packages] == ["good"]


def test_a_part_without_a_batch_axis():
    class Attend(nn.Module):
        def forward(self, x, table):
            return (x @ table.T).softmax(0)

    module = Attend().eval()
    parts = burnish.wrap({"attend": module})
    with parts.recording():
        module(rows(3), rows(5))
    parts.optimize(**EAGER)
    assert_close(module(rows(3, 1), rows(5, 2)), (rows(3, 1) @ rows(5, 2).T).softmax(0))


def test_if_nothing_can_be_optimized_that_is_an_error():
    pipeline = Pipeline()
    parts = burnish.wrap(pipeline, *NAMES)
    pipeline(rows(2))
    with pytest.raises(burnish.InputError, match="'encoder' cannot be optimized: no call of it"):
        parts.optimize()
    with pytest.raises(burnish.InputError, match=r"no part 'tail'.\nChoose from encoder, head\.0"):
        parts.optimize("tail")
    with pytest.raises(burnish.InputError, match="no part is optimized"):
        parts.save("unused")


def test_only_the_most_frequent_kinds_are_optimized(monkeypatch):
    monkeypatch.setattr("burnish._pipeline.parts.MAX_KINDS", 1)
    pipeline = Pipeline()
    parts = burnish.wrap(SimpleNamespace(stages=[pipeline]), "stages.0.encoder")
    with parts.recording():
        for scale in (2.0, 3.0, 3.0):
            pipeline(rows(2), scale=scale)
    with pytest.warns(burnish.BurnishWarning, match="there are 2 kinds, and only the 1 most"):
        parts.optimize(**EAGER)
    with warnings.catch_warnings(action="error"):
        pipeline(rows(2), scale=3.0)


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["encoder", "tail"], "no part 'tail': the Pipeline has no 'tail'.\nIt has encoder, head."),
        (["encoder", "encoder.width"], "'encoder.width' is of type int"),
        (["encoder", "encoder"], "'encoder' is wrapped already"),
        (["encoder", "layers"], "'layers' is a ModuleList, which has no forward"),
        ([], "the parts are named"),
    ],
)
def test_bad_names_wrap_nothing(names, message):
    pipeline = Pipeline()
    if "layers" in names:
        pipeline.layers = nn.ModuleList()
    with pytest.raises(burnish.InputError, match=message):
        burnish.wrap(pipeline, *names)
    assert "forward" not in vars(pipeline.encoder)


def test_a_recording_holds_copies_of_just_the_views():
    Pair = namedtuple("Pair", ["a", "b"])
    big = torch.arange(1_000_000.0).reshape(1000, 1000)
    recording = Recording()
    recording.append(Pair(big[:2, 1], {"half": torch.tensor(1.5).bfloat16(), "none": big[:0]}))
    big.zero_()
    for _ in range(2):
        (pair,) = recording
        assert pair.a.tolist() == [1, 1001]
        assert (pair.b["half"].dtype, pair.b["half"].item()) == (torch.bfloat16, 1.5)
        assert pair.b["none"].shape == (0, 1000)
    assert recording._file.tell() < 10_000


def test_importing_does_not_import_torch():
    code = "import sys, burnish, burnish.navigator; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
