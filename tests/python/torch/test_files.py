"""PyTorch models by name: in files, from a factory, and from the hub."""

import gc
import subprocess
import sys
import warnings
import weakref

import numpy as np
import pytest
import torch
from PIL import Image

import burnish
from burnish._sources.torch.jit import jit
from tests.support import QUICK, QUICK_FLAGS, REPOSITORY
from tests.support.torch_helpers import assert_same, dense, randn, winner_of


class Scaled(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = dense(4, 3)

    def forward(self, x, scale):
        return self.layer(x) * scale


def save_program(path, dynamic):
    batch, length = torch.export.Dim("rows"), torch.export.Dim("length", max=50)
    shapes = {"x": {0: batch, 1: length}, "scale": {0: batch}} if dynamic else None
    example = (randn(2, 5, 4),), {"scale": randn(2, 1, 3)}
    torch.export.save(torch.export.export(Scaled(), *example, dynamic_shapes=shapes), path)


def test_a_pt2_file_keeps_its_dynamic_axes(tmp_path):
    save_program(tmp_path / "net.pt2", dynamic=True)
    package = burnish.optimize(tmp_path / "net.pt2", shapes={"x": (1, 6, 4)}, **QUICK)
    assert package.report["source"] == "net.pt2"
    x, scale = randn(3, 9, 4), randn(3, 1, 3)
    assert_same(package(x, scale=scale), Scaled()(x, scale))


def test_an_exported_program_needs_no_data():
    program = torch.export.export(dense(4, 2), (randn(2, 4),))
    assert_same(burnish.optimize(program, **QUICK)(randn(2, 4)), dense(4, 2)(randn(2, 4)))


def test_a_pt2_file_with_fixed_shapes_takes_samples_by_name(tmp_path):
    save_program(tmp_path / "net.pt2", dynamic=False)
    data = {"scale": randn(8, 1, 3).double().numpy(), "x": randn(8, 5, 4).numpy()}
    package = burnish.optimize(tmp_path / "net.pt2", data, **QUICK)
    assert package.report["samples"]["batch"] == 2
    x, scale = randn(2, 5, 4), randn(2, 1, 3)
    assert_same(package(x, scale=scale), Scaled()(x, scale))


@pytest.mark.parametrize("how", ["script", "trace"])
def test_a_torchscript_file(tmp_path, how):
    x, scale = randn(8, 4), randn(8, 3)
    with warnings.catch_warnings(action="ignore"):
        made = jit("script")(Scaled()) if how == "script" else jit("trace")(Scaled(), (x, scale))
        made.save(tmp_path / "net.pt")
    np.savez(tmp_path / "data.npz", x=x, scale=scale)
    package = burnish.optimize(tmp_path / "net.pt", tmp_path / "data.npz", **QUICK)
    assert winner_of(package)["runtime"] == "onnxruntime"
    assert_same(package(x[:5], scale[:5]), Scaled()(x[:5], scale[:5]))


FACTORY = """
import torch
from neighbour import WIDTH

def build():
    print("building")
    torch.manual_seed(0)
    return torch.nn.Sequential(torch.nn.Conv2d(3, WIDTH, 3), torch.nn.Flatten())

def with_example():
    return build(), torch.zeros(2, 3, 5, 5)

def broken():
    return 1 / 0

def weights():
    return {}
"""


@pytest.fixture
def factory(tmp_path):
    (tmp_path / "net.py").write_text(FACTORY)
    (tmp_path / "neighbour.py").write_text("WIDTH = 2")
    return tmp_path / "net.py"


def test_a_factory_with_images_gives_a_package_that_runs_without_torch(cli, factory):
    (cli.folder / "photos").mkdir()
    for shade in range(4):
        Image.new("RGB", (9, 7), (60 * shade, 0, 9)).save(cli.folder / "photos" / f"{shade}.png")
    options = ("--image-size", "6x4", "--mean", "0", "--std", "1", *QUICK_FLAGS)
    report = (
        cli("optimize", "net.py:build", "--data", "photos", *options, "--json").expect(0).json()
    )
    assert report["source"] == "net.py:build"
    assert report["inputs"][0]["shape"] == ["batch", 3, 6, 4]

    cli("run", "net.burnish", "--data", "photos", "-o", "out.npz").expect(0)
    pixels = torch.tensor([180, 0, 9]).view(1, 3, 1, 1).expand(1, 3, 6, 4) / 255
    torch.manual_seed(0)
    expected = torch.nn.Conv2d(3, 2, 3)(pixels).flatten().detach().numpy()
    assert_same(np.load(cli.folder / "out.npz")["output"][3], expected)
    script = (
        "import sys, numpy, burnish; y = burnish.load('net.burnish')(numpy.ones((2, 3, 6, 4)));"
        "print(y.shape, 'torch' in sys.modules)"
    )
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=cli.folder, text=True)
    assert printed == "(2, 16) False\n"


def test_a_factorys_example_gives_the_shapes_of_random_inputs(factory):
    package = burnish.optimize(f"{factory}:with_example", **QUICK)
    assert package.report["samples"]["random"]
    assert package.inputs[0].shape == ("batch", 3, 5, 5)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("", "does not name a function"),
        (":absent", r"has no 'absent'; it defines \['build', 'with_example'"),
        (":broken", r"broken\(\) fails at line 14: ZeroDivisionError"),
        (":weights", "returns a dict"),
    ],
)
def test_a_bad_factory_is_refused(factory, name, cause):
    with pytest.raises(burnish.InputError, match=cause):
        burnish.optimize(f"{factory}{name}")


def test_a_checkpoint_and_a_truncated_file_are_refused(cli):
    torch.save(dense(2, 2).state_dict(), cli.folder / "weights.pt")
    cli.refuses("optimize", "weights.pt", cause="lacks the model's code", next_step="file.py:")
    (cli.folder / "cut.pt").write_bytes((cli.folder / "weights.pt").read_bytes()[:500])
    cli.refuses("optimize", "cut.pt", cause="cannot be read", next_step="download that file again")


@pytest.mark.hub
def test_a_timm_model_brings_its_preprocessing_and_classes(shared, tmp_path):
    for folder in sorted((shared / "data/imagenet/val").iterdir())[::25]:
        (tmp_path / folder.name).symlink_to(folder)
    package = burnish.optimize("hf:timm/resnet18.a1_in1k", tmp_path, **QUICK)
    assert package.report["gate"]["metric"] == "top1"
    assert package.report["samples"]["labelled"]
    (note,) = package.report["notes"]  # and none that the source scores near chance
    assert note.startswith("The model is hf:timm/resnet18.a1_in1k@")
    assert package(randn(3, 3, 224, 224)).shape == (3, 1000)


@pytest.mark.hub
def test_a_sentence_transformer_gives_its_pooled_embedding(tmp_path):
    from sentence_transformers import SentenceTransformer

    name = "sentence-transformers/all-MiniLM-L6-v2"
    lines = (REPOSITORY / "examples/sentences.txt").read_text().splitlines()[:8]
    (tmp_path / "text.txt").write_text("\n".join(lines))
    package = burnish.optimize(f"hf:{name}", tmp_path / "text.txt", **QUICK)
    assert package.report["gate"]["metric"] == "ndcg"
    model = SentenceTransformer(name, device="cpu")
    tokens = model.tokenizer(lines, padding=True, return_tensors="np")
    assert_same(package(**tokens)["sentence_embedding"], model.encode(lines))


def test_a_package_that_its_own_runner_refers_to_is_freed():
    package = burnish.optimize(dense(4, 2), randn(2, 4), runtimes="torch", threads=1)
    package._live.owner = package
    watched = weakref.ref(package)
    del package
    gc.collect()
    assert watched() is None
