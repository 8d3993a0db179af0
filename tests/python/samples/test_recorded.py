"""Recorded calls and damaged archives as samples."""

import zipfile

import numpy as np
import pytest
from onnx import helper

import burnish
from tests.support import QUICK, assert_close, features, make_model, reference, value


def summing(**shapes):
    """Adds the sums of all inputs to the first."""
    nodes = [helper.make_node("ReduceSum", [n], [f"{n}_sum"], keepdims=0) for n in list(shapes)[1:]]
    nodes.append(helper.make_node("Sum", ["x", *(node.output[0] for node in nodes)], ["y"]))
    inputs = [value(name, shape) for name, shape in shapes.items()]
    return make_model(nodes, inputs, [value("y", shapes["x"])])


@pytest.mark.parametrize(
    ("declared", "shapes", "count"),
    [
        ({"x": ["batch", 4], "scales": [3]}, [(2, 4), (3,)], 8),
        ({"x": ["batch", 4], "scales": [3]}, [(3, 4), (3,)], 4),
        ({"x": ["batch", 4], "rate": []}, [(2, 4), ()], 8),
        ({"x": ["n", 4], "edges": [2, "e"]}, [(5, 4), (2, 7)], 4),
        ({"x": ["batch", 4], "state": [2, "batch", 4]}, [(2, 4), (2, 2, 4)], 4),
        ({"x": ["steps", "batch", 4]}, [(6, 2, 4)], 4),
        ({"x": [3, "h", "w"]}, [(3, 5, 5)], 4),
        ({"x": ["tokens"]}, [(9,)], 4),
    ],
)
def test_calls_whose_inputs_have_no_batch_axis(declared, shapes, count):
    model, rng = summing(**declared), np.random.default_rng(0)
    *calls, fresh = (
        {
            n: np.asarray(rng.normal(size=s), np.float32)
            for n, s in zip(declared, shapes, strict=True)
        }
        for _ in range(5)
    )
    package = burnish.optimize(model, iter(calls), **QUICK)
    assert package.report["samples"]["count"] == count
    assert_close(package(**fresh), reference(model, **fresh))
    assert burnish.verify(package, calls).passed
    assert burnish.cost(model, fresh).multiplications == 0


def test_one_batch_axis_of_two_sizes():
    calls = [{"x": features(2), "z": features(3)}]
    with pytest.raises(burnish.InputError, match="'x' has 2 samples, but 'z' has 3"):
        burnish.optimize(summing(x=["batch", 16], z=["batch", 16]), calls)


def test_masks_in_pairs_are_labels():
    x = np.random.default_rng(0).normal(size=(12, 5, 4, 4)).astype(np.float32)
    pairs = [(part, part.argmax(axis=1)) for part in np.split(x, 3)]
    report = burnish.optimize(summing(x=["batch", 5, 4, 4]), pairs, **QUICK).report
    assert (report["samples"]["count"], report["samples"]["labelled"]) == (12, True)


def test_a_loaders_masks_are_labels_if_an_output_scores_them():
    import torch

    from burnish._sources.torch.adapter import open_module

    x = torch.randn(6, 5, 4, 4, generator=torch.Generator().manual_seed(0))
    masks = x.argmax(dim=1)
    for target, is_used in ((masks, True), (masks + 250, False), (masks[:, :2], False)):
        samples = (
            open_module(torch.nn.Identity())
            .read([(x[:4], target[:4]), (x[4:], target[4:])])
            .samples
        )
        assert ("labels" in samples.shapes(5)) == is_used
        assert not is_used or samples.get(5)["labels"].tolist() == masks[5].tolist()


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_a_damaged_archive_is_refused(save, model, tmp_path):
    path = tmp_path / "a.npz"
    save(path, x=features(2), labels=np.array([1, 2], np.uint8))
    whole = path.read_bytes()
    with zipfile.ZipFile(path) as archive:
        members = archive.infolist()
    harmful = [whole.rindex(b"labels.npy")]
    for member in members:
        end = whole.index(b"PK", member.header_offset + member.compress_size)
        harmful += [end - 3, end - member.compress_size // 2]
    for content in [
        whole[:-30],
        *(whole[:at] + bytes([whole[at] ^ 4]) + whole[at + 1 :] for at in harmful),
    ]:
        path.write_bytes(content)
        with pytest.raises(burnish.InputError, match=r"damaged|truncated"):
            burnish.optimize(model, path)
