"""A package in Python."""

import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import pytest
from onnx import TensorProto, helper

import burnish
from tests.support import QUICK, assert_close, features, make_model, reference, two_by_two, value

Z, A = features(3, seed=1), features(3, seed=2)


@pytest.fixture(scope="module")
def two():
    return burnish.optimize(two_by_two(), {"a": A, "z": Z}, **QUICK)


def test_run_takes_and_gives_names(two):
    outputs = two.run({"a": A, "z": Z})
    assert list(outputs) == ["minus", "both"]
    assert_close(outputs["minus"], Z - A)


def test_call_follows_the_models_order(two):
    for minus, both in (two(Z, A), two(Z, a=A), two(a=A, z=Z)):
        assert_close(minus, Z - A)
        assert_close(both, Z + A)


def test_one_output_is_an_array(model, saved):
    logits = burnish.load(saved, threads=1)(Z)
    assert isinstance(logits, np.ndarray)
    assert_close(logits, reference(model, x=Z))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda two: two(Z, A, A), "has 3 arguments"),
        (lambda two: two(Z, z=Z), "by position and by keyword"),
        (lambda two: two(Z), "no array for the model's input 'a'"),
        (lambda two: two(Z, A, b=A), "no input 'b'"),
        (lambda two: two(Z[0], A[0]), r"takes f32\[batch,width\]"),
        (lambda two: two(Z, [[1.0], [1.0, 2.0]]), "'a' cannot be read as an array"),
        (lambda two: two(Z, None), "'a' holds object"),
        (lambda two: two.run(Z), "takes a dict"),
        (lambda two: two.run({0: Z}), "the key 0 is not a name"),
    ],
)
def test_bad_call(two, call, message):
    with pytest.raises(burnish.InputError, match=message):
        call(two)


class OnlyArray:
    def __array__(self, dtype=None, copy=None):
        return Z


class OnlyDlpack:
    def __dlpack__(self, **options):
        return Z.__dlpack__(**options)

    def __dlpack_device__(self):
        return Z.__dlpack_device__()


FORMS = {
    "float64": Z.astype(np.float64),
    "big-endian": Z.astype(">f4"),
    "fortran": np.asfortranarray(Z),
    "strided": np.repeat(Z, 2, axis=1)[:, ::2],
    "reversed": Z[::-1].copy()[::-1],
    "unaligned and read-only": np.frombuffer(b"\0" + Z.tobytes(), "f4", offset=1).reshape(Z.shape),
    "list": Z.tolist(),
    "__array__": OnlyArray(),
    "__dlpack__": OnlyDlpack(),
}


@pytest.mark.parametrize("form", FORMS)
def test_forms_of_an_array(two, form):
    assert_close(two(FORMS[form], A)[0], Z - A)


@pytest.mark.parametrize(
    ("code", "array"),
    [
        (TensorProto.BOOL, np.array([[True, False]])),
        (TensorProto.UINT8, np.array([[0, 255]], np.uint8)),
        (TensorProto.FLOAT16, np.array([[0.5, -2]], np.float16)),
        (TensorProto.BFLOAT16, np.array([[0.5, -2]], ml_dtypes.bfloat16)),
    ],
    ids=["bool", "uint8", "float16", "bfloat16"],
)
def test_types_come_back_as_they_went_in(code, array):
    node = helper.make_node("Identity", ["x"], ["y"])
    source = make_model([node], [value("x", ["n", 2], code)], [value("y", ["n", 2], code)])
    result = burnish.optimize(source, array.repeat(4, axis=0), **QUICK)(array)
    assert result.dtype == array.dtype
    assert result.tolist() == array.tolist()
    assert not np.shares_memory(result, array)


def test_outputs_are_the_callers_own(saved):
    package = burnish.load(saved)
    first = package(Z)
    expected = first.copy()
    package(A)[:] = 0
    del package
    np.testing.assert_array_equal(first, expected)


def test_calls_from_several_threads(two):
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda shift: two(Z + shift, A)[0], range(100)))
    for shift, result in enumerate(results):
        assert_close(result, Z + shift - A)


def test_save_and_load(two, tmp_path):
    two.save(str(tmp_path / "two.burnish"))
    loaded = burnish.load(tmp_path / "two.burnish")
    assert loaded.report == two.report
    assert_close(loaded(Z, A)[1], Z + A)
    (tmp_path / "mine.txt").touch()
    with pytest.raises(burnish.InputError, match="holds other files"):
        two.save(tmp_path)


def test_description(saved):
    package = burnish.load(saved)
    assert package.inputs == (burnish.TensorInfo("x", "float32", ("batch", 16)),)
    assert repr(package) == "<burnish.Package (x: float32[batch,16]) -> (logits: float32[batch,4])>"
    assert package.report["verdict"] in str(package)


def test_warnings_point_at_the_caller(saved):
    with pytest.warns(burnish.BurnishWarning, match="100000 threads") as caught:
        burnish.load(saved, threads=100_000)
    assert caught[0].filename == __file__


def test_errors_can_cross_processes(tmp_path):
    with pytest.raises(burnish.InputError) as caught:
        burnish.load(tmp_path)
    copy = pickle.loads(pickle.dumps(caught.value))
    assert isinstance(copy, ValueError)
    assert (type(copy), str(copy)) == (burnish.InputError, str(caught.value))


def test_running_a_package_imports_no_heavy_library(saved):
    script = f"""if True:
        import sys, burnish
        package = burnish.load({str(saved)!r})
        result = package([[0.0] * 16])
        heavy = {{"onnx", "onnxruntime", "openvino", "huggingface_hub", "tokenizers"}}
        print(sorted(heavy & sys.modules.keys()))
    """
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "[]\n", "")
