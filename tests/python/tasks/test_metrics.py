"""Each metric against its usual library, on files as its field saves them.

A small ONNX model stands in a model's folder. `prune` reports its score on the labels of the
held-out samples, and what that loses. The library scores the answers of both models there.
"""

import contextlib
import io
import json

import jiwer
import numpy as np
import onnx
import pytest
import pytrec_eval
import seqeval.metrics
import sklearn.metrics
import soundfile
import transformers
from onnx import numpy_helper
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

import burnish
from benchmarks.harness.task_scores import squad_f1
from burnish._readers.coco import Annotation, read_coco
from tests.support import QUICK, task_models
from tests.support.task_models import LETTERS, TAGS, save_tokenizer, sentences

pytestmark = pytest.mark.filterwarnings("ignore::burnish.BurnishWarning")
TOKENS = "int64[batch, length] input_ids, int64[batch, length] attention_mask"
STATES = """
    found = Gather(table, input_ids)
    sums = CumSum(found, one)
    states = Sin(sums)
"""


def write_model(folder, signature, body, shapes, config, **constants):
    """`shapes` are those of its random weights."""
    generator = np.random.default_rng(0)
    weights = {
        name: generator.normal(size=shape).astype(np.float32) for name, shape in shapes.items()
    }
    model = onnx.parser.parse_model(
        f'<ir_version: 9, opset_import: ["" : 17]> model {signature} {{ {body} }}'
    )
    constants = {name: np.array(value) for name, value in constants.items()}
    for name, array in (weights | constants).items():
        array = array.astype(np.float32) if array.dtype == np.float64 else array
        model.graph.initializer.append(numpy_helper.from_array(array, name))
    folder.mkdir(exist_ok=True)
    onnx.save(model, folder / "model.onnx")
    (folder / "config.json").write_text(json.dumps(config))
    return folder / "model.onnx"


def text_model(folder, outputs, ending, width, head, labels=(), **settings):
    save_tokenizer(folder)
    config = {"architectures": [f"Bert{head}"], "id2label": dict(enumerate(labels)), **settings}
    shapes = {"table": (200, 32), "weights": (32, width)}
    return write_model(folder, f"({TOKENS}) => ({outputs})", STATES + ending, shapes, config, one=1)


POOLED = "mean = ReduceMean<axes=[1], keepdims=0>(states)\n{} = MatMul(mean, weights)"


def opened(model, **options):
    return burnish.optimize(model, **QUICK, **options)


def check(model, data, metric, score, shapes=None, named=False):
    """`score` takes a package and the held-out samples."""
    changed = burnish.prune(
        model, data, ratio=0.6, unstructured=True, threads=1, metric=metric if named else None
    )
    report = changed.report
    row = report["candidates"][-1]
    changed.save(pruned := model.with_name("pruned.onnx"))
    before, after = (
        score(opened(own, shapes=shapes), report["samples"]["held_out"]) for own in (model, pruned)
    )
    assert report["gate"]["metric"] == metric
    assert 0.2 < before < 0.99
    assert before - after > 0.01
    assert row["source_accuracy"] == pytest.approx(before, abs=1e-6)
    assert row["labelled_drop"]["value"] == pytest.approx(before - after, abs=1e-6)
    assert row["drop"] == row["labelled_drop"]
    return row


def write_lines(file, records):
    file.parent.mkdir(exist_ok=True)
    file.write_text("".join(json.dumps(own) + "\n" for own in records))
    return file


def ndcg(gains, scores):
    results = pytrec_eval.RelevanceEvaluator(gains, {"ndcg_cut_10"}).evaluate(scores)
    return np.mean([own["ndcg_cut_10"] for own in results.values()])


def test_retrieval_from_a_beir_folder(tmp_path):
    model = text_model(
        tmp_path / "model",
        "float[batch, 16] sentence_embedding",
        POOLED.format("sentence_embedding"),
        16,
        "Model",
    )
    (model.parent / "sentence_bert_config.json").write_text("{}")
    passages, queries = sentences(80, 1), sentences(40, 2)
    # Query N is followed by its two passages, which begin as it does.
    passages = [
        f"{queries[n // 2]} {' '.join(text.split()[:3])}" for n, text in enumerate(passages)
    ]
    data = tmp_path / "beir"
    write_lines(
        data / "corpus.jsonl",
        ({"_id": f"d{n}", "title": "", "text": t} for n, t in enumerate(passages)),
    )
    write_lines(
        data / "queries.jsonl", ({"_id": f"q{n}", "text": t} for n, t in enumerate(queries))
    )
    gains = {f"q{n}": {f"d{2 * n}": 2, f"d{2 * n + 1}": 1} for n in range(40)}
    (data / "qrels").mkdir()
    rows = (f"{q}\t{d}\t{gain}\n" for q, own in gains.items() for d, gain in own.items())
    (data / "qrels" / "test.tsv").write_text("query-id\tcorpus-id\tscore\n" + "".join(rows))
    source = opened(model)

    def score(package, held_out):
        asked = sorted({sample // 3 for sample in held_out})
        assert sorted(held_out) == [3 * n + k for n in asked for k in range(3)]
        found = [2 * n + k for n in asked for k in range(2)]
        ours = package.encode([queries[n] for n in asked], normalize_embeddings=True)
        scores = []
        for index in (package, source):
            table = ours @ index.encode([passages[n] for n in found], normalize_embeddings=True).T
            run = {
                f"q{q}": {f"d{d}": float(own) for d, own in zip(found, row, strict=True)}
                for q, row in zip(asked, table, strict=True)
            }
            scores.append(ndcg(gains, run))
        return min(scores)

    row = check(model, data, "ndcg", score)
    assert [own["name"] for own in row["kept"]] == ["nearest neighbours", "first hits"]


def test_reranking_from_a_table(tmp_path):
    model = text_model(
        tmp_path / "model",
        "float[batch, 1] logits",
        POOLED.format("logits"),
        1,
        "ForSequenceClassification",
        "a",
    )
    queries, passages = sentences(30, 1), np.reshape(sentences(30 * 12, 2), (30, 12)).tolist()
    source = opened(model)
    gains = {}
    for n, query in enumerate(queries):
        order = [own["corpus_id"] for own in source.rank(query, passages[n])]
        gains[str(n)] = {str(order[0]): 1, str(order[n % 12]): 3}
    rows = [
        {"query": query, "passage": passage, "relevance": gains[str(n)].get(str(k), 0)}
        for k in range(12)
        for n, query in enumerate(queries)
        for passage in [passages[n][k]]
    ]

    def score(package, held_out):
        ranked = {n: package.rank(queries[n], passages[n]) for n in {s // 12 for s in held_out}}
        run = {str(n): {str(o["corpus_id"]): o["score"] for o in own} for n, own in ranked.items()}
        return ndcg(gains, run)

    check(model, write_lines(tmp_path / "pairs.jsonl", rows), "rerank-ndcg", score)


def test_entities_from_conll(tmp_path):
    model = text_model(
        tmp_path / "model",
        "float[batch, length, 5] logits",
        "logits = MatMul(states, weights)",
        5,
        "ForTokenClassification",
        TAGS,
    )
    texts = [text.replace("noon", "noonday") for text in sentences(60)]

    def tags_of(package, text):
        tokens = package.predict(text, ignore_labels=[])
        return [own["entity"] for own in tokens if not own["word"].startswith("##")]

    source = opened(model)
    tags = [["O", *tags_of(source, text)[1:]] for text in texts]
    lines = ["-DOCSTART- -X- -X- O", ""]
    for text, own in zip(texts, tags, strict=True):
        lines += [f"{word} NN B-NP {tag}" for word, tag in zip(text.split(), own, strict=True)] + [
            ""
        ]
    (data := tmp_path / "valid.txt").write_text("\r\n".join(lines))

    def score(package, held_out):
        found = [tags_of(package, texts[n]) for n in held_out]
        return seqeval.metrics.f1_score([tags[n] for n in held_out], found)

    check(model, data, "entity-f1", score)


def test_answers_from_squad(tmp_path):
    model = text_model(
        tmp_path / "model",
        "float[batch, length] start_logits, float[batch, length] end_logits",
        """both = MatMul(states, weights)
        zero = Sub(one, one)
        start_logits = Gather<axis=2>(both, zero)
        end_logits = Gather<axis=2>(both, one)""",
        2,
        "ForQuestionAnswering",
    )
    contexts = [text.replace(" at", ", at") for text in sentences(40, 1, (40, 60))]
    question, source = "the old ships", opened(model)
    answers = [
        [source.predict(question=question, context=own)["answer"] + " The Rome!", "Lyon"]
        for own in contexts
    ]
    paragraphs = [
        {"context": context, "qas": [{"question": question, "answers": [{"text": t} for t in own]}]}
        for context, own in zip(contexts, answers, strict=True)
    ]
    (data := tmp_path / "dev.json").write_text(json.dumps({"data": [{"paragraphs": paragraphs}]}))
    tokenizer = transformers.AutoTokenizer.from_pretrained(model.parent)
    windows = {"truncation": "only_second", "stride": 16, "return_overflowing_tokens": True}
    owners = tokenizer([question] * 40, contexts, **windows)["overflow_to_sample_mapping"]
    assert len(owners) > 60

    def score(package, held_out):
        asked = {owners[sample] for sample in held_out}
        found = {n: package.predict((question, contexts[n]))["answer"] for n in asked}
        return squad_f1([found[n] for n in asked], [answers[n] for n in asked])

    check(model, data, "answer-f1", score)


@pytest.mark.parametrize("several", [False, True])
def test_classes_from_a_table(tmp_path, several):
    model = text_model(
        tmp_path / "model",
        "float[batch, 4] logits",
        POOLED.format("logits"),
        4,
        "ForSequenceClassification",
        "wxyz",
        problem_type=f"{'multi' if several else 'single'}_label_classification",
    )
    texts = sentences(120)

    def picks(package, own):
        ranked = package.predict(own, top_k=None)
        return [
            [o["label"] for o in r if o["score"] > 0.5] if several else r[0]["label"]
            for r in ranked
        ]

    labels = picks(opened(model), texts)
    labels[::5] = [["w", "z"] if several else "w"] * 24
    rows = [{"text": text, "label": own} for text, own in zip(texts, labels, strict=True)]

    def score(package, held_out):
        both = [labels[n] for n in held_out], picks(package, [texts[n] for n in held_out])
        if several:
            both = ([[name in own for name in "wxyz"] for own in side] for side in both)
        return sklearn.metrics.f1_score(*both, average="micro" if several else "macro")

    metric = "f1" if several else "macro-f1"
    data = write_lines(tmp_path / "rows.jsonl", rows)
    check(model, data, metric, score, named=not several)


def test_mean_iou_from_arrays(tmp_path):
    model = write_model(
        tmp_path / "model",
        "(float[batch, 8, 6, 6] x) => (float[batch, 3, 6, 6] logits)",
        "logits = Conv(x, weights)",
        {"weights": (3, 8, 1, 1)},
        {},
    )
    pixels = np.random.default_rng(1).normal(size=(40, 8, 6, 6)).astype(np.float32)
    masks = opened(model)(pixels).argmax(axis=1)
    masks[:, 0], masks[:, 1] = 0, -1

    def score(package, held_out):
        wanted, found = masks[held_out], package(pixels[held_out]).argmax(axis=1)
        return sklearn.metrics.jaccard_score(
            wanted[wanted >= 0], found[wanted >= 0], average="macro"
        )

    check(model, {"x": pixels, "labels": masks}, "miou", score, named=True)


def test_words_from_recordings(tmp_path):
    model = write_model(
        tmp_path / "model",
        "(float[batch, length] input_values) => (float[batch, frames, 13] logits)",
        """frames = Reshape(input_values, framed)
        scores = MatMul(frames, weights)
        logits = Add(scores, bias)""",
        {"weights": (32, 13)},
        {"architectures": ["Wav2Vec2ForCTC"], "pad_token_id": 0},
        framed=[0, -1, 32],
        bias=[15.0, -99.0, -99.0, -99.0, 11.0, *[0.0] * 8],
    )
    (model.parent / "vocab.json").write_text(json.dumps({own: n for n, own in enumerate(LETTERS)}))
    transformers.Wav2Vec2FeatureExtractor().save_pretrained(model.parent)
    shapes = {"input_values": [1, 3200]}
    source, generator, said = opened(model, shapes=shapes), np.random.default_rng(2), []
    (data := tmp_path / "speech").mkdir()
    for n in range(40):
        soundfile.write(file := data / f"{n:02}.wav", generator.normal(0, 0.1, 9600), 16000)
        said.append(source.predict(file)["text"] + " TEA 42")
    rows = (f'{n:02}.wav,"{text.lower()}."\n' for n, text in enumerate(said))
    (data / "metadata.csv").write_text("file_name,transcription\n" + "".join(rows))

    def score(package, held_out):
        heard = [package.predict(data / f"{n:02}.wav")["text"] for n in held_out]
        return 1 - jiwer.wer([said[n] for n in held_out], heard)

    check(model, data, "wer", score, shapes)


def test_boxes_from_coco(tmp_path):
    model = write_model(
        tmp_path / "model",
        "(float[batch, 3, 4, 4] pixel_values) => "
        "(float[batch, 6, 4] logits, float[batch, 6, 4] pred_boxes)",
        """flat = Flatten(pixel_values)
        all = MatMul(flat, weights)
        rows = Reshape(all, by_box)
        logits, places = Split<axis=2>(rows)
        small = Mul(places, scale)
        pred_boxes = Sigmoid(small)""",
        {"weights": (48, 48)},
        {
            "architectures": ["DetrForObjectDetection"],
            "id2label": dict(enumerate(["cat", "dog", "owl"])),
        },
        by_box=[0, 6, 8],
        scale=0.1,
    )
    transformers.DetrImageProcessorPil().save_pretrained(model.parent)
    numbers = {"cat": 7, "dog": 2, "owl": 30}
    source, generator = opened(model), np.random.default_rng(3)

    def boxes_of(package, n):
        # `predict` would round them to whole pixels.
        arrays = {"pixel_values": package._predicts().task.preprocessing.apply(files[n])[None]}
        outputs = {name: own[0] for name, own in package.run(arrays).items()}
        found = zip(*package._predicts().task._boxes(outputs, (4, 4)), strict=True)
        return [
            {"image_id": n, "category_id": list(numbers.values())[number], "score": float(score)}
            | {"bbox": [70.0 * x, 50.0 * y, 70.0 * (right - x), 50.0 * (bottom - y)]}
            for score, number, corners in found
            for x, y, right, bottom in [corners.tolist()]
            if score > 0.5
        ]

    (tmp_path / "val").mkdir()
    files = [tmp_path / "val" / f"{n}.png" for n in range(48)]
    objects = []
    for n, file in enumerate(files):
        task_models.picture(n).save(file)
        for own in boxes_of(source, n)[1:]:
            own["bbox"] = (own["bbox"] + generator.normal(0, 1, 4)).tolist()
            objects.append(
                own | {"id": len(objects) + 1, "area": 1, "iscrowd": len(objects) % 9 == 0}
            )
    document = {
        "images": [
            {"id": n, "file_name": f.name, "width": 70, "height": 50} for n, f in enumerate(files)
        ],
        "categories": [{"id": number, "name": name} for name, number in numbers.items()],
        "annotations": objects,
    }
    (tmp_path / "annotations").mkdir()
    (data := tmp_path / "annotations" / "instances_val.json").write_text(json.dumps(document))

    def score(package, held_out):
        with contextlib.redirect_stdout(io.StringIO()):
            truth = COCO(data)
            found = truth.loadRes([own for n in held_out for own in boxes_of(package, n)])
            judge = COCOeval(truth, found, "bbox")
            judge.params.imgIds = held_out
            judge.evaluate()
            judge.accumulate()
            judge.summarize()
        return judge.stats[0]

    check(model, data, "map", score)


def test_coco_with_numbers_as_text_reads_the_same_and_a_nan_box_is_refused(tmp_path):
    (tmp_path / "a.jpg").touch()

    def objects(**annotation):
        document = {
            "images": [{"id": 1, "file_name": "a.jpg"}],
            "categories": [{"id": 2, "name": "dog"}],
            "annotations": [annotation],
        }
        (tmp_path / "boxes.json").write_text(json.dumps(document))
        return read_coco(tmp_path / "boxes.json")[0].objects

    as_text = objects(image_id="1", category_id="2", bbox=["1", "2", "3", "4"], iscrowd="0")
    assert as_text == [Annotation("dog", (1, 2, 3, 4), is_crowd=False)]
    with pytest.raises(burnish.InputError, match=r"the box \[nan"):
        objects(image_id=1, category_id=2, bbox=[np.nan, 2, 3, 4])
