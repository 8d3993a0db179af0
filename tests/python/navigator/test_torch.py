"""Navigator's interface on PyTorch modules, and its faults that need one."""

import copy
import sys
from functools import partial

import numpy as np
import onnx
import pytest
import torch
from torch import nn

import burnish
import burnish.navigator as nav
from burnish.navigator.exceptions import ModelNavigatorRuntimeAnalyzerError
from tests.support import assert_close, normal
from tests.support.torch_helpers import layers_run

ONNX = {"runners": ("OnnxCPU",), "threads": 1}


def randn(*shape, seed=0):
    return torch.from_numpy(normal(*shape, seed=seed))


class Nested(nn.Module):
    def forward(self, pair, *, z, a, gain):
        return {"sum": (pair[0] + pair[1]) * gain, "less": z < a}


def nested_item(length, seed):
    p, q, z, a = (randn(2, length, seed=4 * seed + i) for i in range(4))
    return [p, q], {"z": z, "a": a, "gain": 2}


@pytest.fixture(scope="module")
def nested():
    return nav.torch.optimize(Nested(), (nested_item(n, n) for n in (3, 3, 5)), **ONNX)


def check_nested(runner):
    p, q, a, z = (normal(4, 7, seed=seed) for seed in range(4))
    outputs = runner.infer({"input__0": p, "input__1": q, "input__2": a, "input__3": z})
    np.testing.assert_array_equal(outputs["output__0"], z < a)
    assert_close(outputs["output__1"], (p + q) * 2)
    return outputs


def test_navigators_example_runs_unchanged_without_a_gpu(cli, shared):
    script = shared / "reference/navigator_torch_linear.py"
    finished = cli("-m", "burnish.navigator", script, program=sys.executable).expect(0)
    assert "onnxruntime" in finished.err
    assert "Warning" not in finished.err
    assert list(cli.folder.iterdir()) == []


def test_tensors_are_numbered_depth_first_with_sorted_keys(nested):
    runner = nested.get_runner()
    check_nested(runner)
    assert runner.input_metadata["input__3"].shape == (-1, -1)
    assert runner.output_metadata["output__0"].dtype == np.bool_


def test_a_runner_can_return_tensors(nested):
    outputs = check_nested(nested.get_runner(return_type=nav.TensorType.TORCH))
    assert isinstance(outputs["output__1"], torch.Tensor)


def test_a_saved_package_races_again_on_its_samples(nested, tmp_path):
    nav.package.save(nested, tmp_path / "nested.nav", save_data=True)
    again = nav.package.optimize(nav.package.load(tmp_path / "nested.nav"), **ONNX)
    check_nested(again.get_runner())
    assert again.result.report["samples"]["count"] == 6


def test_names_and_export_options():
    class Minus(nn.Module):
        def forward(self, z, a):
            return z - a

    ranges = nav.TensorRTProfile().add("a", (1, 2), (2, 3), (4, 9))
    package = nav.torch.optimize(
        Minus(),
        [{"z": normal(2, 3, seed=1), "a": normal(2, 3, seed=2)}],
        input_names=("z", "a"),
        output_names=("y",),
        custom_configs=[
            nav.OnnxConfig(opset=19, dynamic_axes={"z": {0: "n", 1: "t"}, "y": [0, 1]}),
            nav.TensorRTConfig(trt_profiles=[ranges]),
        ],
        **ONNX,
    )
    z, a = normal(1, 8, seed=3), normal(1, 8, seed=4)
    assert_close(package.get_runner().infer({"z": z, "a": a})["y"], z - a)
    model = onnx.load(package.result._core.variants()[-1][3])
    assert [opset.version for opset in model.opset_import if not opset.domain] == [19]


def test_include_source_and_unbatched_calls():
    module = nn.Softmax(0)
    package = nav.torch.optimize(
        module, [randn(3, 2)], batching=False, runners=["TorchCPU"], threads=1
    )
    for include_source, name in [(True, "TorchCPU"), (False, "OnnxCPU")]:
        runner = package.get_runner(include_source=include_source)
        assert runner.name() == name
        assert runner.input_metadata["input__0"].shape == (3, 2)
        outputs = runner.infer({"input__0": randn(3, 2, seed=1)})
        assert_close(outputs["output__0"], module(randn(3, 2, seed=1)))


def test_formats_and_runners_must_agree():
    with pytest.raises(burnish.InputError, match=r"\['torch', 'torchscript'\] and runners allows"):
        nav.torch.optimize(nn.Tanh(), [], target_formats=[nav.Format.TORCHSCRIPT], **ONNX)


def is_exported():
    return torch.jit.is_tracing() or torch.compiler.is_exporting() or torch.onnx.is_in_onnx_export()


class WrongOnceExported(nn.Module):
    def forward(self, x):
        return x * 1.05 if is_exported() else x * 1


class RightOnlyAtBatch1(nn.Module):
    def forward(self, x):
        return x[:1].expand_as(x) * 2 if is_exported() else x * 2


class CrashesInExport(nn.Module):
    def forward(self, x):
        if is_exported():
            raise ZeroDivisionError("no export")
        return x * 2


@pytest.mark.parametrize(
    ("module", "verify_func"),
    [
        (WrongOnceExported(), None),
        (RightOnlyAtBatch1(), None),
        (CrashesInExport(), None),
        (nn.Tanh(), lambda *_: False),
    ],
    ids=["finite but wrong", "wrong at batch 4", "crash", "rejected by verify_func"],
)
@pytest.mark.filterwarnings("ignore:.*ONNX:burnish.BurnishWarning")
def test_a_bad_export_is_neither_selected_nor_saved(module, verify_func, tmp_path):
    items = [randn(1, 3, seed=seed) for seed in range(8)]
    package = nav.torch.optimize(module, items, verify_func=verify_func, **ONNX)
    runner = package.get_runner()
    assert runner.name() == "TorchCPU"
    assert_close(runner.infer({"input__0": normal(4, 3)})["output__0"], module(randn(4, 3)))
    with pytest.raises(ModelNavigatorRuntimeAnalyzerError, match="only the source passed"):
        package.get_runner(include_source=False)
    with pytest.raises(burnish.Unsupported, match="ONNX"):
        nav.package.save(package, tmp_path / "bad.nav")
    assert list(tmp_path.iterdir()) == []


class Codec(nn.Module):
    def __init__(self):
        super().__init__()
        self.fc = nn.Linear(3, 3)

    def encode(self, x):
        return self.fc(x).tanh()


def make_pipeline(seed=0):
    torch.manual_seed(seed)
    return nn.ModuleDict({"first": nn.Sequential(nn.Linear(4, 3)), "codec": Codec()})


def wrapped_pipeline(seed=0):
    pipeline = make_pipeline(seed)
    pipeline["first"] = nav.Module(pipeline["first"], name="first")
    pipeline["codec"] = nav.Module(pipeline["codec"], forward_func="encode")
    return pipeline


@torch.no_grad()
def run(pipeline, x, shift=0):
    return pipeline["codec"].encode(pipeline["first"](x) + shift)


def runs_fast(pipeline):
    ran = layers_run({"first": pipeline["first"][0], "codec": pipeline["codec"].fc})
    assert_close(run(pipeline, randn(5, 4), 2), run(make_pipeline(), randn(5, 4), 2))
    return not ran


@pytest.fixture(scope="module")
def parts_cache(tmp_path_factory):
    """Holds the parts of `wrapped_pipeline()`."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(nav.inplace_config, "cache_dir", tmp_path_factory.mktemp("cache"))
        pipeline = wrapped_pipeline()
        dataloader = [(2, randn(2, 4)), (3, (randn(3, 4), {"shift": 1}))]
        config = nav.OptimizeConfig(runners=("OnnxCPU",), target_device=nav.DeviceKind.CUDA)
        with pytest.warns(burnish.BurnishWarning, match="target_device") as caught:
            nav.optimize(lambda x, shift=0: run(pipeline, x, shift), dataloader, config, threads=1)
        assert [w.category for w in caught].count(burnish.BurnishWarning) == 1
        assert runs_fast(pipeline)
        pipeline.clear()
        yield nav.inplace_config.cache_dir


def test_load_optimized_finds_the_parts_later(parts_cache):
    pipeline = wrapped_pipeline()
    assert not pipeline["first"].is_optimized
    nav.load_optimized()
    assert runs_fast(pipeline)

    results = nav.profile(lambda x: run(pipeline, x), [(2, randn(2, 4))], window_size=2)
    assert results.models["python"].runners["eager"].detailed[0][0].request_count == 2
    assert results.models["navigator"].runners["optimized"].detailed[0][0].batch_size == 2
    assert pipeline["first"].is_optimized


def test_changed_weights_do_not_reuse_stored_results(parts_cache):
    pipeline = wrapped_pipeline(seed=1)
    with pytest.raises(burnish.InputError, match=r"'first' in .* was made from other weights"):
        nav.load_optimized()
    assert_close(run(pipeline, randn(2, 4)), run(make_pipeline(seed=1), randn(2, 4)))


def test_a_namesake_in_the_cache_is_kept(parts_cache):
    for seed in (2, 0, 2):
        pipeline = wrapped_pipeline(seed)
        if len(list(parts_cache.iterdir())) == 2:
            config = nav.OptimizeConfig(runners=("OnnxCPU",))
            nav.optimize(partial(run, pipeline), [(2, randn(2, 4))], config, threads=1)
        nav.load_optimized()
        assert pipeline["first"].is_optimized
        pipeline.clear()


def test_a_module_stands_for_what_it_wraps():
    pipeline = wrapped_pipeline()
    first = pipeline["first"]
    assert isinstance(first, nn.Sequential)
    assert (first.name, len(first), first[0].in_features) == ("first", 1, 4)
    assert list(pipeline.state_dict()) == list(make_pipeline().state_dict())
    assert not pipeline.eval()["first"][0].training
    assert type(copy.deepcopy(pipeline)["first"]) is nn.Sequential
    with pytest.raises(burnish.InputError, match="a module is named 'first' already"):
        nav.Module(nn.Tanh(), name="first")
    with pytest.raises(burnish.InputError, match=r"is not \(batch_size, sample\)"):
        nav.optimize(first, [randn(2, 4)])
