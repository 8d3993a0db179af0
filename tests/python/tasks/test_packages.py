"""From a model's folder and an ordinary file to a package that answers raw inputs."""

import json
import subprocess
import sys

import numpy as np
import onnx
import pytest
import sentence_transformers
import torch
import transformers

import burnish
from tests.support import run_command, task_models
from tests.support.task_models import HARD_TEXTS, save_bert, sentences

WITHOUT_FRAMEWORKS = """
import json, sys
sys.modules.update(dict.fromkeys(["torch", "transformers", "openvino", "pyarrow", "onnx"]))
import burnish
print(json.dumps(burnish.load(sys.argv[1]).encode(json.loads(sys.argv[2])).tolist()))
"""
SECRET = "<script>Anna</script>"


@pytest.fixture(scope="module")
def embedder(tmp_path_factory):
    """Its folder, the source, and what the command printed."""
    from sentence_transformers.sentence_transformer import modules

    folder = tmp_path_factory.mktemp("embedder")
    save_bert(folder / "base", transformers.BertModel)
    steps = [modules.Transformer(str(folder / "base")), modules.Pooling(32), modules.Normalize()]
    source = sentence_transformers.SentenceTransformer(modules=steps)
    source.save(str(folder / "model"), create_model_card=False)
    rows = (
        f"{q} {SECRET}\t{q} {p}\n"
        for q, p in zip(sentences(60), sentences(60, 1, (1, 3)), strict=True)
    )
    (folder / "pairs.tsv").write_text("query\tpassage\n" + "".join(rows))
    flags = ["--query-prompt", "at noon ", "--changes", "changes.html", "--runtime", "burnish"]
    ran = run_command(["optimize", "model", "--data", "pairs.tsv", "--json", *flags], folder)
    return folder, source, json.loads(ran.expect(0).out)


def test_queries_and_passages_are_samples_of_their_own(embedder):
    _, _, report = embedder
    assert (report["gate"]["metric"], report["samples"]["count"]) == ("ndcg", 120)
    assert {sample // 2 for sample in report["samples"]["held_out"]}.isdisjoint(
        sample // 2 for sample in report["samples"]["steering"]
    )


def test_it_encodes_as_the_source_without_any_framework(embedder):
    folder, source, _ = embedder
    command = [sys.executable, "-c", WITHOUT_FRAMEWORKS, folder / "model.burnish"]
    output = subprocess.run([*command, json.dumps(HARD_TEXTS)], capture_output=True, text=True)
    assert output.returncode == 0, output.stderr
    np.testing.assert_allclose(json.loads(output.stdout), source.encode(HARD_TEXTS), atol=1e-4)


@pytest.mark.parametrize(
    "options",
    [
        {"batch_size": 2, "show_progress_bar": True},
        {"truncate_dim": 8, "normalize_embeddings": True},
        {"precision": "binary"},
        {"precision": "ubinary"},
        {"convert_to_tensor": True},
    ],
)
def test_encode_takes_the_usual_arguments(embedder, options):
    folder, source, _ = embedder
    package = burnish.load(folder / "model.burnish")
    for given in ("Anna met Bob", sentences(5)):
        ours, theirs = package.encode(given, **options), source.encode(given, **options)
        assert (type(ours), ours.dtype, ours.shape) == (type(theirs), theirs.dtype, theirs.shape)
        np.testing.assert_allclose(ours, theirs, atol=1e-4)


def test_the_given_prompt_is_for_queries(embedder):
    folder, source, _ = embedder
    package = burnish.load(folder / "model.burnish")
    np.testing.assert_allclose(package.encode_query("Bob"), source.encode("at noon Bob"), atol=1e-4)
    np.testing.assert_allclose(package.encode_document("Bob"), source.encode("Bob"), atol=1e-4)
    assert package.encode([]).size == 0


def test_run_writes_a_line_for_each_text(embedder, cli, tmp_path):
    folder, source, _ = embedder
    arguments = ["run", folder / "model.burnish", "--data", folder / "pairs.tsv"]
    assert "Wrote 120 answers" in cli(*arguments, "-o", "out.jsonl").expect(0).out
    lines = (tmp_path / "out.jsonl").read_text()
    assert cli(*arguments).expect(0).out == lines
    first, *_, last = map(json.loads, lines.splitlines())
    texts = ["at noon " + first["input"]["query"], last["input"]["passage"]]
    np.testing.assert_allclose([first["output"], last["output"]], source.encode(texts), atol=1e-4)
    assert "embeds single texts" in cli(*arguments, "-o", "out.npz").expect(2).err


def test_the_samples_are_in_the_page_that_was_asked_for_alone(embedder, cli):
    folder, _, _ = embedder
    assert "of 60 inputs" in (folder / "changes.html").read_text()
    for file in filter(lambda own: own.is_file(), (folder / "model.burnish").rglob("*")):
        assert b"Anna</" not in file.read_bytes().replace(b"&lt;", b"<")
    inside = folder / "model.burnish" / "changes.html"
    ran = cli(
        "verify", folder / "model.burnish", "--data", folder / "pairs.tsv", "--changes", inside
    )
    assert "inside a package" in ran.expect(2).err


def test_changes_without_a_task_are_refused_before_the_search(model, cli, tmp_path):
    (tmp_path / "lines.txt").write_text("Anna met Bob\n")
    ran = cli("optimize", model, "--data", "lines.txt", "--changes", "changes.html")
    assert "--changes needs the model's task" in ran.expect(2).err
    assert not list(tmp_path.glob("*.burnish"))


def test_the_page_marks_what_changed_and_keeps_text_as_text():
    from burnish._package.changes_page import page_of
    from burnish._tasks.task import Change, Piece

    words = [Piece("old"), Piece("ships")]
    changes = [
        Change(0, "unchanged", words, words),
        Change(0.1, "slightly", words, words[:1]),
        Change(0.5, SECRET, words, [Piece("<b>"), Piece("ships")]),
    ]
    page = page_of(changes, "model", "int8")
    assert "2 of 3 inputs" in page
    assert "unchanged" not in page
    assert page.index("&lt;script&gt;Anna") < page.index("slightly")
    assert "<script>" not in page
    assert "<mark>&lt;b&gt;</mark>" in page
    assert page.count("<mark>ships</mark>") == 1


def test_wrong_calls_name_their_cause(embedder, saved):
    package = burnish.load(embedder[0] / "model.burnish")
    for call, cause in [
        (lambda: package.encode([3]), "of type int"),
        (lambda: package.encode("a", batch_size=0), "batch_size is 0"),
        (lambda: package.predict("a", top_k=1), "no argument 'top_k'"),
        (lambda: package.rank("a", ["b"]), "for the task reranking"),
        (lambda: burnish.load(saved).predict("a"), "does not know its model's task"),
        (
            lambda: burnish.optimize(saved, data_options=burnish.DataOptions(task="x")),
            "no task 'x'",
        ),
    ]:
        with pytest.raises(burnish.InputError, match=cause):
            call()


def test_a_function_sees_the_labels_and_outputs_of_any_shape(tmp_path):
    model = onnx.parser.parse_model(
        """<ir_version: 9, opset_import: ["" : 17]>
        model (float[1, 32] x) => (int64[2, count] kept) {
            scores = MatMul(x, weights)
            zero = Constant<value_float=0.0>()
            above = Greater(scores, zero)
            kept = NonZero(above)
        }"""
    )
    generator = np.random.default_rng(0)
    weights = generator.normal(size=(32, 64)).astype(np.float32)
    model.graph.initializer.append(onnx.numpy_helper.from_array(weights, "weights"))
    onnx.save(model, tmp_path / "model.onnx")
    rows = generator.normal(size=(64, 32)).astype(np.float32)
    counts = (rows @ weights > 0).sum(axis=1)
    seen = []

    def miscount(outputs, expected, labels):
        assert labels.tolist() == [expected["kept"].shape[1]]
        seen.append(outputs["kept"].shape != expected["kept"].shape)
        return abs(outputs["kept"].shape[1] - labels[0]) / 64

    def by_element(outputs, expected):
        return np.mean(outputs["kept"] != expected["kept"])

    for metric, passes in ((miscount, True), (by_element, False)):
        package = burnish.optimize(
            tmp_path / "model.onnx",
            rows,
            counts,
            metric=metric,
            max_drop=0.3,
            goal="size",
            threads=1,
        )
        assert (
            any(row["drop"] and row["verified"] for row in package.report["candidates"]) == passes
        )
    assert any(seen)


def test_a_detector_takes_photographs_of_any_size(tmp_path):
    model, processor = task_models.save_detr(tmp_path / "model", "abc")
    files = task_models.save_hard_pictures(tmp_path)
    package = burnish.optimize(tmp_path / "model", tmp_path, runtimes=["onnxruntime"])
    assert package.report["gate"]["metric"] == "map"
    assert [own.name for own in package.outputs] == ["logits", "pred_boxes"]
    theirs = transformers.pipeline("object-detection", model, image_processor=processor)
    for file in files:
        ours, wanted = (own(file, threshold=0.3) for own in (package.predict, theirs))
        assert [own["score"] for own in ours] == pytest.approx(
            [o["score"] for o in wanted], abs=1e-3
        )


def test_a_speller_takes_recordings_of_any_length(tmp_path):
    import soundfile

    model, tokenizer, extractor = task_models.save_wav2vec2(tmp_path / "model")
    generator = np.random.default_rng(0)
    for n in range(4):
        soundfile.write(tmp_path / f"{n}.flac", generator.normal(0, 0.1, 9000 + 900 * n), 22050)
    package = burnish.optimize(tmp_path / "model", tmp_path, runtimes=["onnxruntime"])
    assert package.report["gate"]["metric"] == "wer"
    sound = generator.normal(0, 0.1, 30000).astype(np.float32)
    with torch.no_grad():
        logits = model(**extractor(sound, sampling_rate=16000, return_tensors="pt")).logits
    assert package.predict(sound) == {"text": tokenizer.decode(logits[0].argmax(-1))}
