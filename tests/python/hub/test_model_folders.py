"""Folders of transformers, timm and sentence-transformers, against those libraries themselves."""

import importlib.util
import json
import shutil

import numpy as np
import onnx
import pytest
import safetensors.torch
import torch
import transformers

import burnish
from burnish import _core
from burnish._hub.models import files_in
from burnish._hub.sentences import sentences_of
from burnish._hub.side_files import GROUPS
from burnish._hub.stores import Folder
from burnish._sources.pretrained.models import open_model, open_pytorch
from tests.support import QUICK, embedding
from tests.support.pretrained import TEXTS, bert, change_json, save_bert, save_onnx, save_sentences


@pytest.fixture
def opened(tmp_path_factory):
    return lambda folder: open_model(str(folder), tmp_path_factory.mktemp("scratch"))


@pytest.fixture
def texts(tmp_path):
    (tmp_path / "texts.txt").write_text("\n".join(TEXTS))
    return tmp_path / "texts.txt"


def drop_weights(folder, part):
    weights = safetensors.torch.load_file(folder / "model.safetensors")
    kept = {name: tensor.clone() for name, tensor in weights.items() if part not in name}
    assert len(kept) < len(weights)
    safetensors.torch.save_file(kept, folder / "model.safetensors", {"format": "pt"})


def assert_holds_no(path, folder):
    assert not any(str(path).encode() in f.read_bytes() for f in folder.rglob("*") if f.is_file())


def test_a_folder_gives_its_logits_and_its_whole_tokenizer_but_not_its_path(
    tmp_path, texts, monkeypatch
):
    folder = tmp_path / "private" / "tuned.v2"
    model, tokenizer = save_bert(folder, padding_side="left", extra_special_tokens=["<cut>"])
    change_json(folder / "config.json", _name_or_path=str(folder))
    monkeypatch.chdir(folder)
    package = burnish.optimize(".", texts, **QUICK)
    assert (package.report["source"], package.report["gate"]["metric"]) == ("tuned.v2", "top1")
    tokens = tokenizer(["Paris reaches paris <cut>", "noon"], padding=True, return_tensors="pt")
    torch.testing.assert_close(package(**tokens).logits, model(**tokens).logits)

    package.save(tmp_path / "out" / "package")
    burnish.export(package, tmp_path / "out" / "onnx", to="onnx")
    assert_holds_no(folder.parent, tmp_path / "out")
    exported = transformers.AutoTokenizer.from_pretrained(tmp_path / "out" / "onnx")
    again = exported(["Paris reaches paris <cut>", "noon"], padding=True, return_tensors="pt")
    assert torch.equal(again.input_ids, tokens.input_ids)
    assert "<cut>" in exported.all_special_tokens


def test_every_command_takes_a_folder(tmp_path, texts):
    save_bert(tmp_path / "tuned")
    save_onnx(tmp_path / "tuned")
    (tmp_path / "tuned" / "model.safetensors").unlink()
    folder = tmp_path / "tuned"
    assert burnish.cost(folder, texts).multiplications > 0
    assert burnish.profile(folder, texts, threads=1).milliseconds > 0
    assert burnish.quantize(folder, texts, threads=1).report["source"] == "tuned"
    assert burnish.bench(folder, texts, types="cpu", threads=1).report["source"] == "tuned"


def test_a_checkpoint_without_a_tokenizer_gets_no_empty_one(tmp_path, opened):
    bert().save_pretrained(tmp_path)
    found = opened(tmp_path)
    assert set(found.side_files) == {"config.json"}
    names = [name for name, _, _ in found.model.inputs]
    assert names == ["input_ids", "attention_mask", "token_type_ids"]


def test_no_answer_comes_from_random_weights(tmp_path, opened):
    save_bert(tmp_path)
    change_json(tmp_path / "config.json", id2label=dict(enumerate("abc")))
    with pytest.raises(burnish.InputError, match=r"another shape for 'classifier\.bias' and 1"):
        opened(tmp_path)
    change_json(tmp_path / "config.json", architectures=["BertForMaskedLM"])
    with pytest.raises(burnish.InputError, match=r"lacks 'cls\.predictions"):
        opened(tmp_path)


def test_weights_that_no_answer_needs_may_be_missing(tmp_path, opened):
    bert(transformers.BertModel, add_pooling_layer=False).save_pretrained(tmp_path / "bare")
    bound = opened(tmp_path / "bare").model.bind(
        _core.spool([{"input_ids": np.ones((1, 4), np.int64)}])
    )
    assert [name for name, _, _ in bound.outputs] == ["last_hidden_state"]

    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2}
    config = transformers.Wav2Vec2Config(num_hidden_layers=1, conv_dim=[4] * 7, **sizes)
    transformers.Wav2Vec2ForCTC(config).save_pretrained(tmp_path / "speech")
    drop_weights(tmp_path / "speech", "masked_spec_embed")
    opened(tmp_path / "speech")


def test_a_folders_own_code_is_never_run(tmp_path, opened, monkeypatch):
    save_bert(tmp_path)
    (tmp_path / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    change_json(tmp_path / "config.json", model_type="own")
    auto_map = {"AutoTokenizer": ["own.Own", None]}
    change_json(tmp_path / "tokenizer_config.json", tokenizer_class="Own", auto_map=auto_map)
    monkeypatch.setattr("builtins.input", lambda *_: "y")
    with pytest.raises(burnish.RuntimeFailure, match="custom code"):
        opened(tmp_path)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("writer", ["timm", "transformers"])
def test_a_timm_folder_keeps_its_weights_and_its_preprocessing(tmp_path, opened, writer):
    import timm

    module = timm.create_model("test_resnet", num_classes=3).eval()
    timm.models._hub.save_for_hf(module, folder := tmp_path / "timm", safe_serialization=True)
    if writer == "transformers":
        settings = json.loads((folder / "config.json").read_text())
        settings.pop("model_args", None)
        (folder / "config.json").write_text(json.dumps(settings))
        wrapper = transformers.TimmWrapperForImageClassification.from_pretrained(folder)
        wrapper.save_pretrained(folder := tmp_path / "wrapped")
    found = opened(folder)
    settings = json.loads(found.side_files["config.json"].read_text())["pretrained_cfg"]
    assert (found.metric, settings["crop_pct"]) == ("top1", module.pretrained_cfg["crop_pct"])
    images = torch.randn(1, *settings["input_size"])
    bound = found.model.bind(_core.spool([{"x": images.numpy()}]))
    (logits,) = bound.runners[0].run({"x": images.numpy()}, 1).values()
    np.testing.assert_allclose(logits, module(images).detach(), atol=1e-5)


def test_a_sentence_model_is_one_whatever_class_its_config_names(tmp_path, texts):
    model = save_sentences(tmp_path / "model", truncate_dim=8, do_lower_case=True)
    change_json(tmp_path / "model" / "config.json", architectures=["BertForMaskedLM"])
    drop_weights(tmp_path / "model", "pooler")
    package = burnish.optimize(tmp_path / "model", texts, **QUICK)
    assert package.report["gate"]["metric"] == "ndcg"
    burnish.export(package, tmp_path / "onnx", to="onnx")
    tokenizer = transformers.AutoTokenizer.from_pretrained(tmp_path / "onnx")
    ours = package(**tokenizer(TEXTS, padding=True, return_tensors="np"))["sentence_embedding"]
    np.testing.assert_allclose(ours, model.encode(TEXTS), atol=1e-5)
    assert ours.shape[1] == 8


def test_a_folders_own_files_suffice_and_are_no_code_or_samples(tmp_path, opened):
    save_sentences(folder := tmp_path / "project")
    for name in ("train.py", "texts.txt", "optimizer.pt"):
        (folder / name).write_text("private")
    for file in files_in(folder):
        (copy := tmp_path / "copy" / file.relative_to(folder)).parent.mkdir(
            exist_ok=True, parents=True
        )
        shutil.copy(file, copy)
    assert_holds_no("private", tmp_path / "copy")
    assert opened(tmp_path / "copy").metric == "cosine"


def test_a_pooling_leaves_out_the_prompt_as_encode_does(tmp_path):
    from burnish._sources.pretrained.embedder import open_embedder

    model = save_sentences(tmp_path, prompt="the train ", include_prompt=False)
    embedder = open_embedder(store := Folder(str(tmp_path)), sentences_of(store))
    tokens = model.tokenizer([f"the train {t}" for t in TEXTS], padding=True, return_tensors="pt")
    ours = embedder(**tokens)["sentence_embedding"].detach()
    np.testing.assert_allclose(ours, model.encode(TEXTS), atol=1e-5)


def test_a_sentence_model_that_lacks_weights_is_refused(tmp_path, opened):
    save_sentences(tmp_path)
    drop_weights(tmp_path, "intermediate.dense.bias")
    with pytest.raises(burnish.InputError, match=r"lacks 'encoder\.layer\.0\.intermediate"):
        opened(tmp_path)


def test_cross_encoders_and_sparse_encoders_keep_their_kind(tmp_path, opened):
    from sentence_transformers import CrossEncoder, SparseEncoder

    for kind, head, outputs in (
        (CrossEncoder, transformers.BertForSequenceClassification, ["logits"]),
        (SparseEncoder, transformers.BertForMaskedLM, ["sentence_embedding"]),
    ):
        save_bert(base := tmp_path / head.__name__, head)
        kind(str(base), local_files_only=True).save(str(base / "saved"), create_model_card=False)
        sample = {name: np.ones((1, 4), np.int64) for name in ("input_ids", "attention_mask")}
        bound = opened(base / "saved").model.bind(_core.spool([sample]))
        assert [name for name, _, _ in bound.outputs] == outputs


@pytest.mark.parametrize("mode", ["mean", "cls", "max"])
def test_without_pytorch_the_onnx_file_gets_the_pooling(tmp_path, texts, monkeypatch, mode):
    model = save_sentences(folder := tmp_path / "model", mode=mode, truncate_dim=8)
    save_onnx(folder)
    if mode == "mean":
        file = folder / "onnx" / "model.onnx"
        onnx.save(onnx.load(file), file, save_as_external_data=True, location="weights")
    find = importlib.util.find_spec
    monkeypatch.setattr("importlib.util.find_spec", lambda n, *a: n != "torch" and find(n, *a))
    if mode == "max":
        with pytest.raises(burnish.Unsupported, match=r"(?s)max pooling.*model/onnx/model\.onnx"):
            burnish.optimize(folder, texts, **QUICK)
        return
    package = burnish.optimize(folder, texts, **QUICK)
    ours = package.run(dict(model.tokenizer(TEXTS, padding=True, return_tensors="np")))
    np.testing.assert_allclose(ours["sentence_embedding"], model.encode(TEXTS), atol=1e-5)


def test_an_onnx_file_gets_the_same_side_files_by_its_path_and_by_its_folder(tmp_path, opened):
    (tmp_path / "onnx").mkdir()
    (model := tmp_path / "onnx" / "model.onnx").write_bytes(embedding().SerializeToString())
    names = [name for group in GROUPS for name in group]
    for name in names:
        (tmp_path / name).write_text("{}")
    assert set(_core.side_files_near(model)) == set(names)
    assert opened(tmp_path).side_files == _core.side_files_near(model)

    (own := tmp_path / "onnx" / "tokenizer.json").write_text("{}")
    for files in (opened(tmp_path).side_files, _core.side_files_near(model)):
        assert (files["tokenizer.json"], files["config.json"]) == (own, tmp_path / "config.json")
        assert "special_tokens_map.json" not in files


@pytest.mark.parametrize(
    ("name", "text", "counts"),
    [
        ("config.json", '{"pretrained_cfg": {"crop_pct": 0.95}}', True),
        ("processor_config.json", '{"image_processor": {}}', True),
        ("config.json", '{"port": 80}', False),
        ("vocab.txt", "a", False),
    ],
)
def test_which_files_beside_an_onnx_file_are_its_own(tmp_path, name, text, counts):
    (tmp_path / name).write_text(text)
    assert (name in _core.side_files_near(tmp_path / "net.onnx")) == counts


def test_a_lone_cased_tokenizer_is_exported_as_cased(tmp_path, texts):
    _, tokenizer = save_bert(folder := tmp_path / "model")
    (folder / "tokenizer_config.json").unlink()
    shutil.move(save_onnx(folder), folder / "net.onnx")
    package = burnish.optimize(folder / "net.onnx", texts, **QUICK)
    burnish.export(package, tmp_path / "onnx", to="onnx")
    exported = transformers.AutoTokenizer.from_pretrained(tmp_path / "onnx")
    assert exported("Paris paris").input_ids == tokenizer("Paris paris").input_ids


@pytest.mark.parametrize("head", ["Model", "ForCausalLM", "ForMaskedLM"])
def test_what_may_be_a_sentence_model_needs_its_modules_known(tmp_path, head):
    class Cached(Folder):
        def require_known(self, files):
            if "modules.json" in files:
                raise burnish.RuntimeFailure("the cache does not tell")

    config = {"model_type": "bert", "architectures": [f"Bert{head}"]}
    (tmp_path / "config.json").write_text(json.dumps(config))
    with pytest.raises(burnish.RuntimeFailure, match="does not tell"):
        open_pytorch(Cached(str(tmp_path)), tmp_path)
