"""PyTorch modules, from their data to a package that stands in for them."""

import collections
import copy
import dataclasses
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

import burnish
from tests.support import QUICK, REPOSITORY
from tests.support.torch_helpers import assert_same, dense, randn, rows_of, winner_of


def quick(module, data, **options):
    return burnish.optimize(module, data, **(QUICK | options))


def reloaded(package, folder):
    package.save(folder / "saved.burnish")
    return burnish.load(folder / "saved.burnish")


@pytest.fixture(scope="module")
def trained():
    """A module in training mode, its state before, a loader with its own labels, its package."""
    torch.manual_seed(0)
    module = nn.Sequential(nn.Linear(8, 16), nn.BatchNorm1d(16), nn.Dropout(), nn.Linear(16, 3))
    module[2].eval()
    x = randn(40, 8)
    labels = copy.deepcopy(module).eval()(x).argmax(1)
    loader = DataLoader(TensorDataset(x, labels), batch_size=16)
    state = copy.deepcopy(module.state_dict())
    return module, state, loader, quick(module, loader)


def test_the_module_is_left_as_it_was(trained):
    module, state, _, _ = trained
    assert [part.training for part in module.modules()] == [True, True, True, False, True]
    assert all(parameter.requires_grad for parameter in module.parameters())
    assert_same(module.state_dict(), state)


def test_a_loader_gives_samples_and_labels_and_eager_is_the_baseline(trained):
    report = trained[3].report
    assert (report["samples"]["count"], report["samples"]["labelled"]) == (40, True)
    assert report["gate"]["metric"] == "top1"
    assert report["candidates"][0]["runtime"] == "torch"
    assert report["runtime_versions"]["torch"] == torch.__version__
    assert trained[3].inputs == (burnish.TensorInfo("input", "float32", ("batch", 8)),)


@pytest.mark.parametrize("rows", [1, 2, 33])
def test_the_package_stands_in_for_the_module(trained, rows, tmp_path):
    module, _, _, package = trained
    x = randn(rows, 8)
    expected = copy.deepcopy(module).eval()(x).detach()
    for twin in (package, reloaded(package, tmp_path)):
        assert_same(twin(x), expected)
        assert_same(twin(input=x.clone().requires_grad_()), expected)
        assert_same(twin(x.T.contiguous().T), expected)
        assert_same(twin(x.numpy()), expected.numpy())
        assert_same(twin.run({"input": x})["output"], expected.numpy())


def test_calls_from_several_threads_keep_their_own_answers(trained):
    package = trained[3]
    inputs = [randn(1 + seed % 5, 8, seed=seed) for seed in range(200)]
    expected = [package(x) for x in inputs]
    with ThreadPoolExecutor(8) as pool:
        assert_same(list(pool.map(package, inputs)), expected)


def test_verify_takes_the_same_loader(trained):
    verification = burnish.verify(trained[3], trained[2])
    assert verification.passed
    assert verification.report["samples"]["labelled"]


Pair = collections.namedtuple("Pair", ["low", "high"])


@dataclasses.dataclass
class Result:
    scores: torch.Tensor
    parts: dict


class Nested(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = dense(4, 4)

    def forward(self, pair, extras, gain, mode="sum", *, unused=None, flip=False):
        mixed = self.layer(pair[0]) - pair[1][0] * extras["z"] + extras["a"] * gain
        mixed = -mixed if flip else mixed
        total = mixed.sum(1) if mode == "sum" else mixed.mean(1)
        return Result(mixed, {"range": Pair(mixed.amin(1), total), "kept": [mixed > 0, None, 3]})


def nested_call(rows, seed=0):
    a, b, c, d = (randn(rows, 4, seed=seed + i) for i in range(4))
    return burnish.Call((a, [b]), {"z": c, "a": d}, torch.tensor(seed / 2), unused=a, flip=True)


@pytest.fixture(scope="module")
def nested():
    return quick(Nested(), [nested_call(3, seed) for seed in range(4)])


def test_nested_arguments_and_results_keep_their_structure(nested, tmp_path):
    call = nested_call(5, seed=9)
    expected = Nested()(*call.args, **call.kwargs)
    pair, extras, gain = call.args
    for twin in (nested, reloaded(nested, tmp_path)):
        assert_same(twin(*call.args, **call.kwargs), expected)
        reordered = dict(reversed(extras.items()))
        assert_same(twin(pair, gain=gain, extras=reordered, mode="sum", **call.kwargs), expected)
    names = [info.name for info in nested.inputs]
    assert names == ["pair.0", "pair.1.0", "extras.a", "extras.z", "gain", "unused"]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"mode": "mean"}, "'mode' is 'mean', not 'sum'"),
        ({"flip": False}, "'flip' is False, not True"),
        ({"flip": ...}, "'flip' is left out, not True"),
        ({"other": 1}, "'other' is given, not left out"),
        (
            {"extras": {"z": randn(2, 4)}},
            r"'extras' is a dict of \['z'\], not a dict of \['a', 'z'",
        ),
        ({"pair": (randn(2, 4), [None])}, "'pair.1.0' is None, not a tensor"),
        ({"unused": randn(2, 5)}, r"'unused' has the shape \[2, 5\], not \[batch, 4\]"),
    ],
)
def test_another_kind_of_call_is_refused(nested, change, cause):
    call = nested_call(2)
    kwargs = dict(zip(["pair", "extras", "gain"], call.args, strict=True)) | call.kwargs | change
    with pytest.raises(burnish.UnseenCall, match=cause):
        nested(**{name: value for name, value in kwargs.items() if value is not ...})


class Recurrent(nn.Module):
    def __init__(self, batch_first=True):
        super().__init__()
        torch.manual_seed(0)
        self.lstm = nn.LSTM(6, 12, num_layers=2, batch_first=batch_first)

    def forward(self, x):
        return self.lstm(x)


def test_an_lstm_gets_a_dynamic_batch_and_length():
    package = quick(Recurrent(), [randn(2, length, 6) for length in (3, 5, 8)])
    assert package.inputs[0].shape == ("batch", "x_1", 6)
    x = randn(5, 21, 6)
    assert_same(package(x), Recurrent()(x))


def test_a_first_axis_of_time_is_not_cut_into_samples():
    package = quick(Recurrent(batch_first=False), [randn(5, 2, 6, seed=seed) for seed in range(4)])
    assert package.report["samples"]["count"] == 4
    assert any("does not count independent samples" in note for note in package.report["notes"])
    x = randn(5, 2, 6, seed=9)
    assert_same(package(x), Recurrent(batch_first=False)(x))


class UNet(nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.down = nn.Sequential(nn.Conv2d(1, 4, 3, padding=1), nn.BatchNorm2d(4), nn.ReLU())
        self.low = nn.Sequential(nn.MaxPool2d(2), nn.Conv2d(4, 8, 3, padding=1), nn.ReLU())
        self.up = nn.ConvTranspose2d(8, 4, 2, stride=2)
        self.head = nn.Conv2d(8, 2, 1)

    def forward(self, image):
        skip = self.down(image)
        return self.head(torch.cat([skip, self.up(self.low(skip))], 1))


def test_axes_can_be_dynamic_on_request_and_masks_are_labels():
    data = [(randn(2, 1, 16, 16, seed=seed), torch.ones(2, 16, 16).long()) for seed in range(3)]
    package = quick(UNet(), data, dynamic_axes={"image": [2, -1]})
    assert package.report["samples"]["labelled"]
    x = randn(3, 1, 24, 10)
    assert_same(package(x), UNet().eval()(x))


def test_a_batch_encoding_gives_a_package_for_any_length(tmp_path):
    import transformers

    torch.manual_seed(0)
    config = transformers.DistilBertConfig(
        vocab_size=50, max_position_embeddings=40, n_layers=1, n_heads=2, dim=8, hidden_dim=16
    )
    module = transformers.DistilBertForSequenceClassification(config).eval()

    def encoding(rows, length):
        mask = (torch.arange(length) <= torch.arange(rows)[:, None] + 2).long()
        ids = torch.randint(1, 50, (rows, length))
        return transformers.BatchEncoding({"input_ids": ids, "attention_mask": mask})

    data = encoding(12, 9)
    data["labels"] = torch.arange(12) % 2
    package = quick(module, data)
    assert package.report["samples"]["labelled"]
    other = encoding(3, 17)
    assert_same(reloaded(package, tmp_path)(**other), module(**other))


class Branching(nn.Module):
    """Right at the batch sizes of the gate and of the export, and different above."""

    def forward(self, x):
        return x * 2 if x.shape[0] > 20 else x + 1


def test_an_export_that_is_wrong_at_a_size_it_never_saw_is_left_out():
    package = quick(Branching(), [randn(2, 3)] * 4)
    assert "another path when 'batch' is 21" in rows_of(package)["exported", ""]["reason"]
    assert winner_of(package)["runtime"] == "onnxruntime"
    assert_same(package(randn(30, 3)), Branching()(randn(30, 3)))


class Unexportable(nn.Module):
    def forward(self, x):
        return torch.special.bessel_j0(x).flip(1)


def test_without_onnx_the_frameworks_runners_still_race(tmp_path, capfd):
    package = burnish.optimize(Unexportable(), [randn(2, 3)] * 4, threads=1)
    assert capfd.readouterr() == ("", "")
    rows = rows_of(package)
    assert "bessel_j0" in rows["exported", ""]["reason"]
    assert rows["original", "torchscript"]["speedup"]
    assert rows["original", "torch.export"]["speedup"]
    assert "too long for so small a model" in rows["original", "torch.compile"]["reason"]
    assert "no verified ONNX version" in str(package)
    x = randn(5, 3)
    assert_same(package(x), Unexportable()(x))
    assert_same(package.run({"x": x})["output"], Unexportable()(x).numpy())
    with pytest.raises(burnish.Unsupported, match=r"cannot be saved.*bessel_j0"):
        package.save(tmp_path / "none.burnish")
    assert not list(tmp_path.iterdir())


class ByValue(nn.Module):
    def forward(self, x):
        if x.max() > 100:
            return x * 0
        return x + 1


def test_a_branch_that_no_sample_takes_is_not_lost():
    package = quick(ByValue(), [randn(1, 3, seed=seed) for seed in range(4)])
    assert "depends on a tensor's values" in rows_of(package)["exported", ""]["reason"]
    assert winner_of(package)["runtime"] == "onnxruntime"
    assert_same(package(torch.full((1, 3), 500.0)), torch.zeros(1, 3))


@pytest.mark.parametrize("runtime", ["torch", "torchscript", "torch.export", "torch.compile"])
def test_a_frameworks_winner_serves_in_memory_and_onnx_is_saved(runtime, tmp_path):
    module = dense(4, 2)
    package = burnish.optimize(module, [randn(2, 4)] * 2, runtimes=runtime, threads=1)
    assert (winner_of(package)["runtime"], winner_of(package)["verified"]) == (runtime, True)
    x = randn(3, 4)
    expected = module(x).detach()
    module.weight.data += 1
    assert_same(package(x), expected)
    with pytest.warns(burnish.BurnishWarning, match="holds the best ONNX version: 'exported'"):
        assert_same(reloaded(package, tmp_path)(x), expected)


def test_a_bfloat16_module_is_judged_in_float32_and_answers_in_its_own_type():
    module = dense(4, 2).bfloat16()
    x = randn(6, 4).bfloat16()
    package = quick(module, x)
    assert module.weight.dtype == torch.bfloat16
    assert_same(package(x), copy.deepcopy(module).float()(x.float()).bfloat16(), tolerance=1e-2)


class Awkward(nn.Module):
    """It cannot be deep-copied, writes into its argument, and has an optional second one."""

    def __init__(self):
        super().__init__()
        self.lock = threading.Lock()
        with warnings.catch_warnings(action="ignore"):
            self.layer = nn.utils.weight_norm(dense(4, 3))

    def forward(self, x, mask=None):
        x = self.layer(x.relu_())
        return x if mask is None else x.masked_fill(mask, 0)


def test_an_awkward_module_and_wrong_labels():
    module, x = Awkward(), randn(60, 4)
    with torch.no_grad():
        expected = module(x.clone())
    package = quick(module, [(x, (expected.argmax(1) + 1) % 3)])
    assert module.training
    assert_same(x, randn(60, 4))
    assert_same(package(x), expected)
    assert any(
        "right on only 0%" in note and "look wrong" in note for note in package.report["notes"]
    )


@pytest.mark.parametrize(
    ("data", "options", "cause"),
    [
        ([randn(2, 5)], {}, r"Linear fails on the first sample \('input' float32\[2, 5\]\)"),
        ([], {}, "gave no batches"),
        (["a sentence"], {}, "of type str"),
        ([randn(2, 4), {"input": None}], {}, "batch 1 is another kind of call: 'input' is None"),
        ([(object(),)], {}, "'input' is a object"),
        ([randn(2, 4)], {"dynamic_axes": {"y": [1]}}, "names 'y', which is no input"),
        ([randn(2, 4)], {"runtimes": "tensorflow"}, r"no runtime 'tensorflow'(.|\n)*'torchscript'"),
        (None, {}, "'input' declares no shape"),
    ],
)
def test_bad_data_is_refused(data, options, cause):
    with pytest.raises(burnish.Error, match=cause):
        burnish.optimize(dense(4, 2), data, **options)


def test_numpy_batches_of_float64_feed_a_float32_module():
    package = quick(dense(4, 2), [np.ones((2, 4))] * 2)
    assert package.inputs[0].dtype == "float32"


def test_a_package_holds_no_path_or_line_of_the_modules_code(nested, tmp_path):
    nested.save(tmp_path / "saved")
    files = [path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()]
    assert len(files) >= 3
    assert not [data for data in files if b"test_modules.py" in data or b"self.layer(" in data]


def test_a_stored_package_of_a_module_is_still_called_as_that_module():
    package = burnish.load(REPOSITORY / "tests" / "packages" / "format-1-module")
    a, b = randn(5, 3), randn(5, 3, seed=1)
    result = package((a, b), gain=2, flip=False)
    assert_same(result["y"], 2 * (a - b))
    assert_same(result["range"].high, result["y"].amax(1))
    assert result["kept"] == [None, "text"]
    with pytest.raises(burnish.UnseenCall, match="'gain' is left out, not 2"):
        package((a, b))
