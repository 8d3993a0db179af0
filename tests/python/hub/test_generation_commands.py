"""The commands for a package, on packages that generate."""

import json
import subprocess
import sys

import numpy as np
import onnxruntime
import pytest
import transformers

import burnish
from tests.support import QUICK, REPOSITORY
from tests.support.text_models import WORDS, causal, prompts, texts
from tests.support.torch_helpers import winner_of

STORED = REPOSITORY / "tests" / "packages" / "format-1-generation"
WITHOUT_PYTORCH = """
import sys
sys.modules["torch"] = sys.modules["transformers"] = None
import burnish, numpy as np
package = burnish.load(sys.argv[1])
prompts = [np.array([[5, 9, 3 + i]]) for i in range(4)]
assert burnish.verify(package, prompts)
assert burnish.cost(package).multiplications > 0
burnish.export(package, "exported", to="onnx")
again = burnish.optimize(package, prompts, machine="new", runtimes="onnxruntime", threads=1)
assert again.report["machine"] == "new"
print(again.generate([5, 9, 3, 7], max_new_tokens=8, num_beams=2))
"""


def test_a_stored_package_needs_neither_pytorch_nor_transformers(tmp_path):
    command = [sys.executable, "-c", WITHOUT_PYTORCH, STORED]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.stdout == "[5, 9, 3, 7, 20, 17, 4, 4, 1]\n", done.stderr


def test_verify_reads_texts_and_speaks_of_them(pair):
    _, package, _ = pair
    verification = burnish.verify(package, texts(5))
    assert verification.passed
    samples = verification.report["samples"]
    assert (sorted(samples["held_out"]), samples["new_tokens"]) == (list(range(5)), 32)
    assert verification.report["gate"]["metric"] == "perplexity"
    with pytest.raises(burnish.InputError, match=r"prompt 0 has tokens from 5 to 96.*96 words"):
        burnish.verify(package, [np.array([[5, WORDS]])])


def multiplications_by_hand(model, prompt):
    """By phase, of one run. A step comes after 15 others, on average."""
    if model.config.is_encoder_decoder:
        width, inner = model.config.d_model, model.config.d_ff
        # The encoder's graph also makes the keys and values that the decoder attends to.
        encoder = prompt * (6 * width**2 + 2 * width * inner + 2 * prompt * width)

        def step(known):
            return 6 * width**2 + 2 * width * (inner + known + 1 + prompt) + width * WORDS

        return {"encoder": encoder, "prompt": step(0), "step": step(16)}
    width, layers = model.config.n_embd, model.config.n_layer

    def run(fresh, known):
        return layers * fresh * (12 * width**2 + 2 * (known + fresh) * width) + width * WORDS

    return {"prompt": run(prompt, 0), "step": run(1, prompt + 15)}


def test_the_cost_is_the_sum_of_the_phases(pair):
    model, package, _ = pair
    cost = burnish.cost(package, shapes={"input_ids": (1, 10)})
    phases = {phase["name"]: phase for phase in cost.to_dict()["phases"]}
    expected = multiplications_by_hand(model, 10)
    assert {name: phase["multiplications"] for name, phase in phases.items()} == expected
    assert cost.multiplications == sum(expected.values()) + 30 * expected["step"]
    assert sum(layer.multiplications for layer in cost.layers) == cost.multiplications
    assert cost.multiplications == burnish.cost(package, np.full((1, 10), 5)).multiplications
    # A step reads each weight of its products and each cached value once, for one multiplication.
    assert phases["step"]["bytes_read"] == pytest.approx(4 * expected["step"], rel=0.03)
    assert "reads" in str(cost)


def test_the_profile_is_the_sum_of_the_phases(pair):
    model, package, _ = pair
    profile = burnish.profile(package, np.full((1, 10), 5))
    phases = profile.report["phases"]
    expected = multiplications_by_hand(model, 10)
    assert {phase["name"]: phase["multiplications"] for phase in phases} == expected
    whole = sum(phase["count"] * phase["milliseconds"] for phase in phases)
    assert profile.milliseconds == pytest.approx(whole)
    assert sum(row["milliseconds"] or 0 for row in profile.report["layers"]) == pytest.approx(whole)
    assert "B/s" in str(profile)


def greedy_in_onnxruntime(folder, prompt, count):
    """As a program without Burnish would."""
    step = onnxruntime.InferenceSession(folder / "model.onnx")
    feed = {"input_ids": prompt, "attention_mask": np.ones_like(prompt)}
    growing = step.get_inputs()[0].name
    if growing == "decoder_input_ids":
        cross = onnxruntime.InferenceSession(folder / "encoder.onnx").run(None, feed)
        start = transformers.GenerationConfig.from_pretrained(folder).decoder_start_token_id
        feed = {f"cross.{n}": array for n, array in enumerate(cross)} | {
            "attention_mask": feed["attention_mask"],
            growing: np.array([[start]]),
        }
    past = [own for own in step.get_inputs() if own.name.startswith("past.")]
    cache = [np.zeros((1, own.shape[1], 0, own.shape[3]), np.float32) for own in past]
    tokens = []
    while len(tokens) < count:
        logits, *cache = step.run(None, feed | {f"past.{n}": own for n, own in enumerate(cache)})
        tokens.append(int(logits.argmax()))
        feed[growing] = np.array([tokens[-1:]])
        if growing == "input_ids":
            feed["attention_mask"] = np.ones((1, prompt.shape[1] + len(tokens)), np.int64)
    return tokens


def test_an_export_generates_in_a_stock_runtime(pair, tmp_path):
    _, package, _ = pair
    burnish.export(package, tmp_path / "out", to="onnx")
    tokenizer = transformers.AutoTokenizer.from_pretrained(tmp_path / "out")
    prompt = tokenizer("w7 w30 w9", return_tensors="np").input_ids
    ours = package.generate(prompt, max_new_tokens=8, eos_token_id=None)[0, -8:].tolist()
    assert greedy_in_onnxruntime(tmp_path / "out", prompt, 8) == ours
    with pytest.raises(burnish.Unsupported, match=r"needs a loop.*\n.*--to onnx"):
        burnish.export(package, tmp_path / "repository", to="triton", name="text")


def test_an_export_for_openvino_is_checked_there(pair, tmp_path):
    model, package, _ = pair
    if model.config.is_encoder_decoder:
        # T5 takes the logarithm of a distance of 0 as an integer, which OpenVINO cannot hold.
        with pytest.raises(burnish.Unsupported, match=r"nothing was written.*24 bits"):
            burnish.export(package, tmp_path / "ir", to="openvino")
        return
    exported = burnish.export(package, tmp_path / "ir", to="openvino", data=texts(2))
    assert tmp_path / "ir" / "model.xml" in exported.files
    assert 0 < exported.report["largest_difference"] < 1e-3


def test_another_machine_finds_a_lossy_winner_that_verify_can_fail(pair, tmp_path):
    _, package, _ = pair
    options = {"max_drop": 0.5, "goal": "size", "machine": "small", **QUICK}
    both = burnish.optimize(package, prompts(40), **options)
    assert not winner_of(both)["lossless"]
    folder = burnish.merge([both, package]).save(tmp_path / "both")
    manifest = json.loads((folder / "manifest.json").read_text())
    assert (len(manifest["machines"]), manifest["requires"]) == (2, ["generation"])

    small = burnish.load(folder, machine="small")
    assert burnish.verify(small, prompts(30, seed=1))
    assert not burnish.verify(small, prompts(30, seed=1), max_drop=1e-6)
    cost = burnish.cost(small).to_dict()
    assert cost["phases"][-1]["bytes_read"] < cost["lossless"]["phases"][-1]["bytes_read"]
    with pytest.raises(burnish.InputError, match="which 'top1' does not judge"):
        burnish.optimize(package, prompts(4), metric="top1")


def test_packages_of_two_generators_are_not_merged():
    first, second = causal(), causal()
    second.transformer.wpe.weight.data.neg_()
    packages = [burnish.optimize(model, prompts(2), **QUICK) for model in (first, second)]
    with pytest.raises(burnish.InputError, match="different models"):
        burnish.merge(packages)
