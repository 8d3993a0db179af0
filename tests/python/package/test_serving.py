"""A package under a server: forked, pickled, and given whatever callers send."""

import copy
import pickle
import shutil
import subprocess
import sys

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper

import burnish
from tests.support import (
    QUICK,
    REPOSITORY,
    assert_close,
    embedding,
    make_model,
    normal,
    reference,
    value,
)

# One row goes to OpenVINO, and more to ONNX Runtime.
STORED = REPOSITORY / "tests" / "packages" / "format-1"
CALLS = [normal(1, 8), normal(3, 8)]

FORKS = """
import multiprocessing, os, pickle, signal, sys, threading
import numpy as np
import burnish

def check(package, calls, expected):
    for x, y in zip(calls, expected):
        assert (package(x) == y).all()

def in_child(work):
    if child := os.fork():
        assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 0
    else:
        signal.alarm(120)
        work()
        sys.exit(0)

def from_passing_threads():
    for _ in range(2):
        thread = threading.Thread(target=package, args=calls[:1])
        thread.start()
        thread.join()
    check(package, calls, expected)
    in_child(lambda: check(package, calls, expected))

def keep_calling():
    while not done.is_set():
        check(package, calls, expected)

if __name__ == "__main__":
    calls = [np.full((rows, 8), 0.4, np.float32) for rows in (1, 3)]
    # Its files are in a scratch folder.
    package = pickle.loads(pickle.dumps(burnish.load(sys.argv[1], threads=2)))
    in_child(lambda: package(calls[1]))
    expected = [package(x) for x in calls]
    in_child(lambda: None)
    in_child(lambda: check(burnish.load(sys.argv[1]), calls, expected))
    done = threading.Event()
    (busy := threading.Thread(target=keep_calling, daemon=True)).start()
    in_child(from_passing_threads)
    done.set()
    busy.join()
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        pool.apply(check, (package, calls, expected))
"""


def test_forked_and_spawned_children_answer_and_exit(tmp_path):
    (script := tmp_path / "server.py").write_text(FORKS)
    command = [sys.executable, "-W", "ignore", script, STORED]
    done = subprocess.run(command, capture_output=True, text=True, timeout=600)
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy])
def test_a_copy_outlives_its_original(duplicate):
    package = pickle.loads(pickle.dumps(burnish.load(STORED)))
    twin = duplicate(package)
    del package
    assert_close(twin(CALLS[1]), burnish.load(STORED)(CALLS[1]))


def test_a_pickle_needs_no_folder(tmp_path):
    package = burnish.load(shutil.copytree(STORED, tmp_path / "net"))
    expected, pickled = [package(x) for x in CALLS], pickle.dumps(package)
    shutil.rmtree(tmp_path / "net")
    twin = pickle.loads(pickled)
    assert [twin(x).tolist() for x in CALLS] == [y.tolist() for y in expected]
    assert twin.report == package.report
    with pytest.raises(burnish.InputError, match="has changed since"):
        pickle.dumps(package)


def test_what_a_tokenizer_returns_is_taken():
    ids = np.array([[1, 2, 3]])
    package = pickle.loads(pickle.dumps(burnish.optimize(embedding(), ids, **QUICK)))
    tokens = {"input_ids": ids, "token_type_ids": [[0, 1, 1]], "attention_mask": [[1, 1, 1]]}
    assert_close(package(**tokens), reference(embedding(), input_ids=ids))
    assert_close(package.run(tokens)["vectors"], package(ids))
    with pytest.raises(burnish.InputError, match="would read the padding"):
        package.run(tokens | {"attention_mask": [[1, 1, 0]]})
    with pytest.raises(burnish.InputError, match="no input 'token_type_id'"):
        package(ids, token_type_id=ids)


def hashes():
    """Ids are multiplied in a branch, and again in each step of a loop."""
    step = helper.make_graph(
        [helper.make_node("Identity", ["go"], ["on"]), helper.make_node("Mul", ["h", "k"], ["g"])],
        "step",
        [value("i", [], TensorProto.INT64), value("go", [], TensorProto.BOOL), ids("h")],
        [value("on", [], TensorProto.BOOL), ids("g")],
    )

    def branch(op):
        return helper.make_graph([helper.make_node(op, ["x", "x"], [op])], op, [], [ids(op)])

    nodes = [
        helper.make_node("ReduceMin", ["x"], ["least"], keepdims=0),
        helper.make_node("Less", ["least", "zero"], ["signed"]),
        helper.make_node(
            "If", ["signed"], ["a"], then_branch=branch("Mul"), else_branch=branch("Max")
        ),
        helper.make_node("Loop", ["steps", "true", "a"], ["y"], body=step),
    ]
    numbers = {"zero": 0, "steps": 2, "true": True, "k": 16}
    return make_model(nodes, [ids("x")], [ids("y")], {k: np.array(v) for k, v in numbers.items()})


def ids(name):
    return value(name, ["batch"], TensorProto.INT64)


def test_an_export_for_openvino_fails_where_it_would_overflow(tmp_path, monkeypatch):
    for name in ("openvino_telemetry", "openvino.tools.ovc"):
        monkeypatch.setitem(sys.modules, name, None)
    import openvino

    onnx.save(hashes(), tmp_path / "net.onnx")
    for name in ("tokenizer.json", "tokenizer_config.json"):
        (tmp_path / name).write_text("{}")
    package = burnish.optimize(tmp_path / "net.onnx", np.arange(8), **QUICK)
    burnish.export(package, tmp_path / "out", to="openvino")
    assert (tmp_path / "out" / "tokenizer_config.json").exists()
    hint = {"INFERENCE_PRECISION_HINT": "f32"}
    model = openvino.Core().compile_model(tmp_path / "out" / "model.xml", "CPU", hint)
    request = model.create_infer_request()

    def stock(x):
        request.start_async(x)
        request.wait()
        return request.results

    for beyond in ([-65536], [2**23], [2**40 + 1]):
        with pytest.raises(RuntimeError, match="24 bits"):
            stock(np.array(beyond))
        assert stock(np.array([-3, 2]))["y"].tolist() == [9 * 256, 4 * 256]


def test_run_drops_no_argument_that_would_change_a_modules_answer():
    import torch

    class Typed(torch.nn.Module):
        def forward(self, input_ids, token_type_ids=None, **others):
            return input_ids.float() + (0 if token_type_ids is None else token_type_ids)

    tokens = {"input_ids": torch.tensor([[1, 2, 3], [4, 5, 6]])}
    package = burnish.optimize(Typed().eval(), [tokens], **QUICK)
    ones = np.ones((2, 3), np.int64)
    (output,) = package.run(tokens | {"token_type_ids": 0 * ones, "attention_mask": ones}).values()
    assert_close(output, tokens["input_ids"])
    with pytest.raises(burnish.InputError, match="values other than 0 change"):
        package.run(tokens | {"token_type_ids": ones})
