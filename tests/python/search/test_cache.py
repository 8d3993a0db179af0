"""Exports and statistics that are kept for the next run."""

import os
from pathlib import Path

import pytest
import torch
from onnx import helper

import burnish
from tests.support import QUICK, classifier, features, make_model, normal, value
from tests.support.torch_helpers import assert_same, dense, randn

GAIN = 1.0


class Scaled(torch.nn.Module):
    """What it reads from outside is in no hash."""

    def __init__(self):
        super().__init__()
        self.layer = dense(16, 4)

    def forward(self, x):
        return self.layer(x) * GAIN


def exports_of(module, **options):
    """The package, and how often the module was exported for it."""
    steps = []
    package = burnish.optimize(
        module, randn(8, 16), progress=lambda *step: steps.append(step[:2]), **QUICK, **options
    )
    return package, steps.count(("Exporting to ONNX", 0))


def stored_answer(package, folder):
    package.save(folder / "package")
    return burnish.load(folder / "package")(randn(2, 16))


@pytest.mark.filterwarnings("ignore:the winner")
def test_an_export_is_kept_until_the_module_changes(tmp_path, monkeypatch):
    module = Scaled().eval().requires_grad_(False)
    assert exports_of(module)[1] == 1
    package, exports = exports_of(module)
    assert (exports, package.report["cache_hits"]) == (0, 1)
    assert_same(stored_answer(package, tmp_path), module(randn(2, 16)))

    module.layer.bias += 1e-6
    assert exports_of(module)[1] == 1
    monkeypatch.setitem(globals(), "GAIN", 2.0)
    package, exports = exports_of(module)
    assert exports == 1
    assert_same(stored_answer(package, tmp_path), module(randn(2, 16)))
    assert exports_of(module, cache_limit=0)[1] == 1


def test_a_damaged_entry_is_made_again(tmp_path):
    module = Scaled().eval()
    exports_of(module, cache=tmp_path)
    (entry,) = (tmp_path / "entries").iterdir()
    entry.write_bytes(entry.read_bytes()[:-9] + b"different")
    assert exports_of(module, cache=tmp_path)[1] == 1
    assert exports_of(module, cache=tmp_path)[1] == 0


def test_statistics_are_kept_and_change_no_candidate(tmp_path):
    # Statistics are kept only if they took a while. With no channel to prune, the search is short.
    nodes = [
        helper.make_node("Conv", ["x", "w"], ["a"], pads=[7] * 4),
        helper.make_node("GlobalMaxPool", ["a"], ["y"]),
    ]
    values = [value("x", ["n", 8, 32, 32])], [value("y", ["n", 64, 1, 1])]
    model, x = make_model(nodes, *values, {"w": normal(64, 8, 15, 15)}), normal(240, 8, 32, 32)

    def search(x):
        options = {"max_drop": 0.2, "goal": "size", "cache": tmp_path, **QUICK}
        report = burnish.optimize(model, x, **options).report
        winner = report["candidates"][report["winner"]]
        assert winner["integer_share"]
        return report["cache_hits"], winner["hash"]

    (cold_hits, cold), (warm_hits, warm) = search(x), search(x)
    # One hit is for the source's outputs.
    assert warm_hits > cold_hits + 1
    assert warm == cold
    assert search(2 * x)[1] != cold


def test_only_a_named_cache_keeps_outputs_on_the_samples(tmp_path):
    # Outputs are kept only if they took a while.
    model, x = classifier(hidden=768), features(1500)

    def holds_outputs(folder, **options):
        burnish.optimize(model, x, **QUICK, **options)
        return any(b"logits" in entry.read_bytes() for entry in folder.glob("entries/*"))

    assert not holds_outputs(Path(os.environ["XDG_CACHE_HOME"], "burnish"))
    assert holds_outputs(tmp_path, cache=tmp_path)


def test_only_the_user_can_read_the_cache():
    folder = Path(os.environ["XDG_CACHE_HOME"], "burnish")
    (folder / "entries").mkdir(parents=True)
    exports_of(dense(16, 4))
    modes = [path.stat().st_mode & 0o777 for path in (folder, *folder.rglob("*"))]
    assert modes == [0o700, 0o700, 0o600]


def test_the_limit_holds_and_the_command_clears(cli):
    cache = cli.folder / "cache"
    exports_of(dense(16, 4000), cache=cache, cache_limit="400kB")
    exports_of(dense(16, 4001), cache=cache, cache_limit="400kB")
    use = cli("cache", "--cache", cache, "--json").expect(0).json()
    assert use["entries"] == 1
    assert 250_000 < use["bytes"] <= 400_000
    assert exports_of(dense(16, 4001), cache=cache)[1] == 0

    (mine := cache / "entries" / "mine.txt").touch()
    assert cli("cache", "--cache", cache, "--clear").expect(0).out.startswith("Removed")
    assert [path for path in cache.rglob("*") if path.is_file()] == [mine]


def test_a_cache_that_cannot_be_written_costs_only_a_note(tmp_path):
    (tmp_path / "file").touch()
    package, _ = exports_of(dense(16, 4), cache=tmp_path / "file")
    (note,) = (note for note in package.report["notes"] if "cache" in note)
    assert note.startswith("The cache could not be written")
    assert "Not a directory" in note
    assert_same(stored_answer(package, tmp_path), dense(16, 4)(randn(2, 16)).detach())
