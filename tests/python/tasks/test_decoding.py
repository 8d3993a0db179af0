"""Each task's preparing and decoding against the library's, around the same PyTorch model."""

import numpy as np
import pytest
import sentence_transformers
import torch
import transformers
from PIL import Image

import burnish
from burnish._base.tensor_info import TensorInfo
from burnish._tasks.runner import Runner
from burnish._tasks.table import row_of
from tests.support import task_models
from tests.support.task_models import HARD_TEXTS, TAGS, save_bert, sentences

TOKENS = [
    TensorInfo(name, "int64", ("batch", "length"))
    for name in ("input_ids", "token_type_ids", "attention_mask")
]
PIXELS = [TensorInfo("pixel_values", "float32", ("batch", 3, None, None))]
SOUND = [TensorInfo("input_values", "float32", ("batch", None))]


def task_around(model, folder, inputs, name):
    """A function from a list of inputs to their answers."""
    side_files = {file.name: file for file in folder.iterdir()}
    row = row_of(side_files)
    assert row.name == name

    def run(arrays):
        with torch.no_grad():
            outputs = model(**{key: torch.from_numpy(array) for key, array in arrays.items()})
        return {key: value.numpy() for key, value in outputs.items()}

    task = row.open(side_files, inputs)
    return lambda given, **options: task.answers(Runner(inputs, run), given, **options)


def assert_same(ours, theirs):
    if isinstance(theirs, dict):
        assert ours.keys() == theirs.keys()
        assert_same([ours[key] for key in theirs], list(theirs.values()))
    elif isinstance(theirs, list):
        assert len(ours) == len(theirs)
        for pair in zip(ours, theirs, strict=True):
            assert_same(*pair)
    elif isinstance(theirs, Image.Image):
        assert ours.size == theirs.size
        assert np.mean(np.asarray(ours) != np.asarray(theirs)) < 0.002
    else:
        assert ours == (
            pytest.approx(theirs, abs=1e-4) if isinstance(theirs, float | np.floating) else theirs
        )


@pytest.mark.parametrize(
    ("labels", "settings", "name"),
    [
        ("abc", {}, "text-classification"),
        ("abc", {"problem_type": "multi_label_classification"}, "multi-label-text"),
        ("a", {}, "reranking"),
    ],
)
def test_a_classifier_of_text(tmp_path, labels, settings, name):
    kind = transformers.BertForSequenceClassification
    model, tokenizer = save_bert(tmp_path, kind, labels, **settings)
    ours = task_around(model, tmp_path, TOKENS, name)
    theirs = transformers.pipeline(
        "text-classification", model, tokenizer=tokenizer, truncation=True
    )
    pairs = [{"text": "Anna met Bob", "text_pair": text} for text in HARD_TEXTS if text]
    assert_same(ours(HARD_TEXTS), theirs(HARD_TEXTS))
    assert_same(ours(pairs), theirs(pairs))
    assert_same(ours(HARD_TEXTS, top_k=None), theirs(HARD_TEXTS, top_k=None))


@pytest.mark.parametrize("strategy", ["none", "simple", "first", "average", "max"])
def test_a_tagger(tmp_path, strategy):
    model, tokenizer = save_bert(tmp_path, transformers.BertForTokenClassification, TAGS)
    texts = HARD_TEXTS + sentences(8)
    theirs = transformers.pipeline("ner", model, tokenizer=tokenizer, aggregation_strategy=strategy)
    with pytest.warns(burnish.BurnishWarning, match="only the first 48 tokens"):
        ours = task_around(model, tmp_path, TOKENS, "token-classification")(
            texts, aggregation_strategy=strategy
        )
    assert sum(map(len, ours)) > 20
    assert_same(ours, theirs(texts))


def test_an_answer_is_found_in_any_window(tmp_path):
    save_bert(tmp_path, transformers.BertForQuestionAnswering)
    numbers = transformers.AutoTokenizer.from_pretrained(tmp_path).convert_tokens_to_ids

    def points_at_names(input_ids, **_):
        """From "Anna" to "Rome", or else at the first token."""
        is_first = torch.arange(input_ids.shape[1]) == 0
        return {
            name: 20.0 * (input_ids == numbers(word)) + 10.0 * is_first
            for name, word in (("start_logits", "Anna"), ("end_logits", "Rome"))
        }

    ours = task_around(points_at_names, tmp_path, TOKENS, "question-answering")
    for before in ("", "naïve 東京 \U0001f6a2 ", "the train " * 21, "the train " * 100):
        context = before + "Anna met Bob in Romeships" + ", at noon" * 30
        # The question's own names are no answer, and a long one is cut.
        (found,) = ours([("Anna in Rome " * 40, context)])
        assert found["answer"] == "Anna met Bob in Romeships"
        assert (found["start"], found["end"]) == (len(before), len(before) + 25)
    assert ours([{"question": "Anna", "context": ""}])[0]["answer"] == ""
    with pytest.raises(burnish.InputError, match="lacks its passage"):
        ours(["Anna"])


def test_an_embedder_with_its_prompts(tmp_path):
    from sentence_transformers.sentence_transformer import modules

    save_bert(tmp_path / "base", transformers.BertModel)
    theirs = sentence_transformers.SentenceTransformer(
        modules=[modules.Transformer(str(tmp_path / "base")), modules.Pooling(32)],
        prompts={"query": "at noon ", "document": "old ships "},
    )
    theirs.save(str(tmp_path), create_model_card=False)
    ours = task_around(
        lambda **arrays: {"sentence_embedding": theirs(arrays)["sentence_embedding"]},
        tmp_path,
        TOKENS,
        "embedding",
    )
    for options in ({}, {"prompt_name": "query"}, {"prompt": "Bob "}):
        np.testing.assert_allclose(
            ours(HARD_TEXTS, **options), theirs.encode(HARD_TEXTS, **options), atol=1e-5
        )
    np.testing.assert_allclose(
        ours([{"passage": "Rome"}]), theirs.encode_document(["Rome"]), atol=1e-5
    )
    with pytest.raises(burnish.InputError, match="no prompt called 'title'"):
        ours(["Rome"], prompt_name="title")
    with pytest.raises(burnish.InputError, match="not valid Unicode at character 1"):
        ours(["a\udc80"])


@pytest.mark.parametrize(
    ("name", "save", "options"),
    [
        ("image-classification", task_models.save_resnet, {"top_k": 2}),
        ("object-detection", task_models.save_detr, {"threshold": 0.3}),
        ("image-segmentation", task_models.save_segformer, {}),
    ],
)
def test_pictures(tmp_path, name, save, options):
    model, processor = save(tmp_path, "abc")
    files = task_models.save_hard_pictures(tmp_path)
    ours = task_around(model, tmp_path, PIXELS, name)
    theirs = transformers.pipeline(name, model, image_processor=processor)(files, **options)
    assert all(theirs)
    assert_same(ours(files, **options), theirs)
    opened = [Image.open(file) for file in files]
    assert_same(ours(opened, **options), theirs)


@pytest.mark.parametrize("options", [{}, {"chunk_length_s": 1.2}])
def test_speech(tmp_path, options):
    model, tokenizer, extractor = task_models.save_wav2vec2(tmp_path)
    ours = task_around(model, tmp_path, SOUND, "speech-recognition")
    theirs = transformers.pipeline(
        "automatic-speech-recognition", model, tokenizer=tokenizer, feature_extractor=extractor
    )
    generator = np.random.default_rng(0)
    for length in (8000, 19200, 50001):
        sound = generator.normal(0.1, 0.2, length).astype(np.float32)
        assert ours([sound], **options) == [theirs(sound, **options)]
        assert len(ours([sound])[0]["text"]) > 10


def test_a_batch_ends_before_its_padding_outweighs_another_call():
    shapes = []

    def run(arrays):
        shapes.append(arrays["x"].shape)
        return {"sum": arrays["x"].sum(axis=1)}

    samples = [{"x": np.ones((1, length), int)} for length in (60, 50, 20, 12, 10, 10)]
    Runner([TensorInfo("x", "int64", (None, None))], run)(samples, {"x": 0})
    assert shapes[-2:] == [(2, 60), (4, 20)]


def test_samples_are_sorted_padded_and_put_back_in_order():
    shapes = []

    def run(arrays):
        shapes.append(arrays["x"].shape)
        return {"sum": arrays["x"].sum(axis=1)}

    samples = [{"x": np.full((1, length), 2)} for length in (2, 900, 5, 3, 5)]

    def sums(rows, padding, **settings):
        shapes.clear()
        runner = Runner([TensorInfo("x", "int64", (rows, None))], run, **settings)
        return [own["sum"] for own in runner(samples, padding)]

    assert sums(None, {"x": 0}, batch_size=3) == [4, 1800, 10, 6, 10]
    assert shapes == [(1, 2), (2, 900), (1, 900), (3, 5), (1, 2)]
    assert sums(None, None) == [4, 1800, 10, 6, 10]
    assert shapes == [(1, 900), (2, 5), (1, 3), (1, 2)]
    assert sums(4, {"x": 0}) == [4, 1800, 10, 6, 10]
    assert shapes == [(4, 2), (4, 900), (4, 900), (4, 2)]
    # A winner that takes only single samples gets them.
    assert sums(None, {"x": 0}, variant_for=lambda arrays: len(arrays["x"]) > 1)[0] == 4
    assert [rows for rows, _ in shapes] == [1] * 8
    # A model that reads its padding gets none.
    assert sums(None, {"x": 1}) == [4, 1800, 10, 6, 10]
