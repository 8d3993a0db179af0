"""Modules that remember earlier calls, write into their inputs, or are given more than they use."""

import collections
import itertools
import threading
import types
import warnings

import pytest
import torch
from torch import nn

import burnish
from burnish._sources.torch.adapter import open_module
from burnish._sources.torch.jit import jit
from tests.support import QUICK
from tests.support.torch_helpers import assert_same, randn

SAMPLES = [randn(2, 4, seed=seed) for seed in range(3)]
CALLS = 0


class Holder(nn.Module):
    def __init__(self, step):
        super().__init__()
        self.step = step
        self.register_buffer("buffer", torch.zeros(4))
        self.register_buffer("peak", torch.tensor(9.0))
        self.weight = nn.Parameter(torch.ones(4))
        self.count, self.last, self.log, self.table = 0, None, [], {}
        self.window = collections.deque([torch.zeros(4)] * 5, 5)
        self.notes = types.SimpleNamespace(total=0.0)

    def forward(self, x):
        return self.step(self, x)


def reassigns(self, x):
    y, self.buffer = x + self.buffer, x[-1]
    return y


def counts(self, x):
    self.count += 1
    return x * (self.count < 10**6)


def counts_globally(self, x):
    global CALLS
    CALLS += 1
    return x * (CALLS < 10**6)


def logs(self, x):
    self.log.append(x)
    return x * (len(self.log) < 1000)


def delays(self, x):
    self.window.append(x[0])
    return x + self.window[0]


def calibrates(self, x):
    if self.last is None:
        self.last = x.std()
    return x / self.last


def sums(self, x):
    self.notes.total += x.sum()
    return x + self.notes.total


def peaks(self, x):
    return x / self.peak.copy_(self.peak.maximum(x.abs().max()))


def bind(module, data=SAMPLES):
    model = open_module(module)
    return model.bind(model.read(data).samples)


@pytest.mark.parametrize(
    ("step", "name"),
    [
        (reassigns, "buffer"),
        (lambda self, x: x + self.buffer.data.add_(1), "buffer"),
        (lambda self, x: x * self.weight.data.mul_(0.9), "weight"),
        (lambda self, x: x + self.table.setdefault(x.shape, x), "table"),
        (counts, "count"),
        (counts_globally, "step.CALLS"),
        (logs, "log"),
        (delays, r"window\.\d"),
        (calibrates, "last"),
        (sums, "notes.total"),
        (peaks, "peak"),
    ],
)
def test_state_is_refused_by_name_and_left_as_it_was(step, name):
    module = Holder(step)
    module.lock = threading.Lock() if step is logs else None
    with pytest.raises(burnish.Unsupported, match=f"keeps state between calls in '{name}'"):
        burnish.optimize(module, SAMPLES)
    assert_same(module.state_dict(), Holder(step).state_dict())
    assert (module.count, module.last, module.log, module.table, CALLS) == (0, None, [], {}, 0)


def test_state_that_cannot_be_seen_shows_in_the_answers():
    numbers = itertools.count()
    with pytest.raises(burnish.Unsupported, match="another answer when it is called again"):
        bind(Holder(lambda self, x: x + next(numbers)))


class Scripted(nn.Module):
    def __init__(self):
        super().__init__()
        self.calls = 0

    def forward(self, x):
        self.calls += 1
        return x if self.calls < 1000 else -x


def test_a_scripts_state_is_refused():
    with warnings.catch_warnings(action="ignore"):
        module = jit("script")(Scripted())
    with pytest.raises(burnish.Unsupported, match="keeps state between calls in 'calls'"):
        bind(module)


def keeps_records(self, x):
    self.count += 1
    self.last = x * 2
    return self.last


@pytest.mark.parametrize("step", [keeps_records, lambda self, x: x + torch.randn(4)])
def test_records_and_random_numbers_are_no_state(step):
    assert bind(Holder(step)).exporters


class Rotary(nn.Module):
    def __init__(self):
        super().__init__()
        self.length, self.table = 0, None

    def forward(self, x):
        if x.shape[1] > self.length:
            self.length = x.shape[1]
            self.table = torch.arange(self.length).cos()
        return x * self.table[: x.shape[1]]


def test_a_table_that_grows_is_exported_for_any_length(tmp_path):
    burnish.optimize(Rotary(), [randn(2, 4), randn(2, 6)], **QUICK).save(tmp_path / "saved")
    assert_same(burnish.load(tmp_path / "saved")(randn(3, 99)), Rotary()(randn(3, 99)))


class Writes(nn.Module):
    def forward(self, x, cache):
        cache[:, 0] = x.sum(1)
        return cache * 2


@pytest.mark.parametrize("runtime", ["onnxruntime", "torch"])
def test_a_package_writes_into_an_input_as_the_module_does(runtime):
    package = burnish.optimize(
        Writes(), [(x, torch.zeros(2, 3)) for x in SAMPLES], runtimes=runtime, threads=1
    )
    ours, theirs, array = randn(5, 3), randn(5, 3), randn(5, 3).numpy()
    assert_same(package(randn(5, 4), ours), Writes()(randn(5, 4), theirs))
    package(randn(5, 4).numpy(), array)
    assert_same([ours, array], [theirs, theirs.numpy()])


def test_a_module_that_fills_its_argument_is_refused():
    module = Holder(lambda self, x: x.append(x[0] + 1) or x[0])
    with pytest.raises(burnish.Unsupported, match="changes its argument 'x'"):
        burnish.optimize(module, burnish.Call([SAMPLES[0]]))


class Ignores(nn.Module):
    def forward(self, input_ids, attention_mask=None, **_more):
        return input_ids * (1.0 if attention_mask is None else attention_mask.float())


class Segments(nn.Module):
    def forward(self, input_ids, token_type_ids=None):
        return input_ids + (0.0 if token_type_ids is None else token_type_ids.float())


@pytest.mark.parametrize("module", [Ignores(), Segments()])
def test_what_a_tokenizer_adds_is_taken_unless_it_changes_the_answer(module, tmp_path):
    ids, ones = torch.arange(8).view(2, 4), torch.ones(2, 4, dtype=torch.int64)
    burnish.optimize(module, {"input_ids": ids}, **QUICK).save(tmp_path / "saved")
    package = burnish.load(tmp_path / "saved")
    usual = {"input_ids": ids, "attention_mask": ones, "token_type_ids": 0 * ones}
    ignored, used = ["token_type_ids", "attention_mask"][:: 1 if type(module) is Ignores else -1]
    assert_same(package(**usual), module(ids))
    if type(module) is Ignores:
        assert_same(package(**usual | {ignored: ids % 2}), module(ids))
    else:
        with pytest.raises(burnish.UnseenCall, match="'attention_mask' is given with values"):
            package(**usual | {"attention_mask": ids % 2})
    with pytest.raises(burnish.UnseenCall, match=f"'{used}' is given with values that change"):
        package(**usual | {used: ids % 2})
