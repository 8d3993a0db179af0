"""Past each limit there is a clear refusal, under a cap on memory and time."""

import io
import json
import os
import pickle
import struct
import zipfile
import zlib

import numpy as np
import onnx
import pytest
import torch
from onnx import TensorProto, helper
from PIL import Image

import burnish
from tests.support import COMMAND, classifier, make_model, value

# Of the heap, and of processor time: neither depends on how busy the machine is.
CAPS = "--data=1500000000", "--cpu=30"


def refuses(cli, *args, cause, next_step):
    env = {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
    cli.refuses(*CAPS, COMMAND, *args, cause=cause, next_step=next_step, program="prlimit", env=env)


def field(number, content):
    size, length = len(content), b""
    while size > 127:
        size, length = size >> 7, length + bytes([size & 127 | 128])
    return bytes([number << 3 | 2]) + length + bytes([size]) + content


def with_graph(graph):
    return b"\x08\x08" + field(7, graph) + field(8, b"\x10\x11")


def test_nesting(cli):
    graph = b""
    for _ in range(5000):
        graph = field(1, field(5, field(1, b"body") + field(6, graph)))
    (cli.folder / "deep.onnx").write_bytes(with_graph(graph))
    refuses(cli, "optimize", "deep.onnx", cause="nested more than 32 deep", next_step="flatter")


@pytest.mark.parametrize(("number", "cause"), [(1, "2000000 nodes"), (11, "8000000 declared")])
def test_counts(cli, number, cause):
    (cli.folder / "wide.onnx").write_bytes(with_graph(field(number, b"") * 20_000_000))
    refuses(cli, "optimize", "wide.onnx", cause=cause, next_step="in parts")


@pytest.mark.parametrize(
    ("sizes", "cause"), [([2**20] * 2, "but has 0"), ([2**40] * 2, "too large")]
)
def test_a_weights_declared_size(cli, sizes, cause):
    model = classifier()
    model.graph.initializer.add(name="huge", data_type=TensorProto.FLOAT, dims=sizes)
    onnx.save(model, cli.folder / "net.onnx")
    refuses(cli, "optimize", "net.onnx", cause=cause, next_step="Export the model again")


def test_an_inputs_declared_size(cli):
    shape = [1, 2**20, 2**20]
    model = make_model(
        [helper.make_node("Neg", ["x"], ["y"])], [value("x", shape)], [value("y", shape)]
    )
    onnx.save(model, cli.folder / "net.onnx")
    refuses(cli, "optimize", "net.onnx", cause="the limit is 268435456", next_step="--data")


def test_a_value_that_fits_no_memory(cli):
    nodes = [
        helper.make_node("Expand", ["x", "shape"], ["huge"]),
        helper.make_node("ReduceSum", ["huge"], ["y"]),
    ]
    shape = {"shape": np.array([2**20, 2**20])}
    model = make_model(nodes, [value("x", [1, 1])], [value("y", [1, 1])], shape)
    onnx.save(model, cli.folder / "net.onnx")
    refuses(cli, "optimize", "net.onnx", cause="allocate", next_step="shapes and values")


def npy_header(shape):
    header = {"descr": "<f4", "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(file := io.BytesIO(), header)
    return file.getvalue()


@pytest.mark.parametrize(
    ("shape", "cause", "next_step"),
    [((10**7, 10**6), "is truncated", "again"), ((10**15, 0), "limit is 100000000", "thousands")],
)
def test_an_arrays_declared_size(cli, model, shape, cause, next_step):
    (cli.folder / "x.npy").write_bytes(npy_header(shape))
    refuses(cli, "optimize", model, "--data", "x.npy", cause=cause, next_step=next_step)


@pytest.mark.parametrize(("name", "member"), [("x.npz", "x.npy"), ("net.nav", "status.yaml")])
def test_an_archives_expansion(cli, model, name, member):
    with zipfile.ZipFile(cli.folder / name, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(member, npy_header((5 * 10**7, 16)))
        archive.filelist[0].file_size = 3_200_000_128
    args = [model, "--data", name] if name == "x.npz" else [name]
    refuses(cli, "optimize", *args, cause="over 200 times as many", next_step="without compression")


@pytest.mark.parametrize(
    ("size", "cause", "next_step"),
    [((50_000, 50_000), "exceeds limit", "emove"), ((1, 400_000), "the limit is", "--resize 0")],
)
def test_an_images_size(cli, size, cause, next_step):
    shape = ["batch", 3, 64, 64]
    node = helper.make_node("Neg", ["x"], ["y"])
    onnx.save(make_model([node], [value("x", shape)], [value("y", shape)]), cli.folder / "net.onnx")
    Image.new("L", (1, size[1])).save(file := io.BytesIO(), "PNG")
    png = bytearray(file.getvalue())
    png[16:20] = struct.pack(">I", size[0])
    png[29:33] = struct.pack(">I", zlib.crc32(png[12:29]))
    (cli.folder / "a.png").write_bytes(png)
    flags = "--data", "a.png", "--resize", "72", "--scale", "1"
    refuses(cli, "optimize", "net.onnx", *flags, cause=cause, next_step=next_step)


class MakesAFolder:
    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return os.mkdir, (self.path,)


def with_pickled_example(name, content, mark):
    if name.endswith("sample_inputs/model.pt"):
        torch.save(MakesAFolder(mark), file := io.BytesIO())
        return file.getvalue()
    return content


def with_pickled_weights(name, content, mark):
    if name.endswith("weights_config.json"):
        return content.replace(b'"use_pickle": false', b'"use_pickle": true')
    return pickle.dumps(MakesAFolder(mark)) if "/weight_" in name else content


def with_a_guard(name, content, mark):
    if not name.endswith("models/model.json"):
        return content
    return json.dumps(json.loads(content) | {"guards_code": [f"open({str(mark)!r}, 'w')"]})


def with_a_formula(name, content, mark):
    code = f"open({str(mark)!r}, 'w') and Symbol(".encode()
    return content.replace(b"Symbol(", code) if name.endswith("models/model.json") else content


@pytest.mark.parametrize(
    "change", [with_pickled_example, with_pickled_weights, with_a_guard, with_a_formula]
)
def test_nothing_in_an_exported_program_is_unpickled_or_run(tmp_path, change):
    batch = {"input": {0: torch.export.Dim("batch")}}
    program = torch.export.export(torch.nn.Linear(4, 2), (torch.ones(3, 4),), dynamic_shapes=batch)
    torch.export.save(program, plain := io.BytesIO())
    with zipfile.ZipFile(plain) as old, zipfile.ZipFile(tmp_path / "net.pt2", "w") as new:
        for name in old.namelist():
            new.writestr(name, change(name, old.read(name), tmp_path / "mark"))
    with pytest.raises(burnish.InputError, match="runs no code from a model's file"):
        burnish.optimize(tmp_path / "net.pt2")
    assert not (tmp_path / "mark").exists()
