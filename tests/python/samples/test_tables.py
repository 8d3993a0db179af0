"""Tables as samples."""

import bz2
import csv
import gzip
import io
import json
import lzma
import re
import tracemalloc

import numpy as np
import onnx
import pandas as pd
import pyarrow as pa
import pytest
from onnx import TensorProto, helper
from tokenizers import Regex, Tokenizer, models, pre_tokenizers

import burnish
from burnish._readers import read_samples
from tests.python.samples import warns
from tests.support import QUICK_FLAGS, make_model, value

INPUTS = [("input_ids", "i64", ("batch", "length")), ("token_type_ids", "i64", None)]
SENTIMENT = {"id2label": {"0": "NEGATIVE", "1": "VERY_POSITIVE"}}
ROWS = [("good, very", 1), ("a bad café", 0), ("so so", 0)]
CSV = 'text,label\n"good, very",1\na bad café,0\nso so,0\n'
TSV = "text\tlabel\ngood, very\t1\na bad café\t0\nso so\t0\n"
SEMICOLONS = TSV.replace("\t", ";")


@pytest.fixture
def side_files(tmp_path):
    """A token for each character, numbered by its code point, so that text can be read back."""
    tokenizer = Tokenizer(models.WordLevel({chr(code): code for code in range(256)}, "\0"))
    tokenizer.pre_tokenizer = pre_tokenizers.Split(Regex(r"[\s\S]"), "isolated")
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    return {"tokenizer.json": tmp_path / "tokenizer.json"}


@pytest.fixture
def read(tmp_path, side_files):
    """Gives a tuple for each sample: its text or pair of texts, then its label if it has one."""

    def as_row(sample):
        ids, segments = sample["input_ids"], sample["token_type_ids"]
        texts = ["".join(map(chr, ids[segments == n])) for n in np.unique(segments)]
        return (*texts, *([int(sample["labels"])] if "labels" in sample else []))

    def read(content, file="a.csv", text=(), label="", config=SENTIMENT):
        (tmp_path / file).write_bytes(content if isinstance(content, bytes) else content.encode())
        (tmp_path / "config.json").write_text(json.dumps(config))
        files = side_files | {"config.json": tmp_path / "config.json"}
        samples = read_samples(tmp_path / file, files, INPUTS, list(text), label)
        read.guess = samples.guess()
        return [as_row(samples.get(index)) for index in range(len(samples))]

    return read


FORMS = {
    "commas": CSV,
    "tabs": TSV,
    "semicolons": SEMICOLONS,
    "bars": TSV.replace("\t", "|"),
    "excel's hint": "sep=:\n" + TSV.replace("\t", ":"),
    "mark and crlf": "\ufeff" + CSV.replace("\n", "\r\n"),
    "cr": CSV.replace("\n", "\r"),
    "utf-16": TSV.encode("utf-16"),
    "utf-16 without a mark": TSV.encode("utf-16-le"),
    "windows-1252": CSV.encode("cp1252"),
    "case of the header": CSV.replace("text,label", " TEXT , Label "),
    "blank rows": "\n" + CSV.replace("\n", "\n\n,\n"),
    "title": "Reviews\nExported on May 3, 2024\n\n" + CSV,
    "padded title": "Text,\n,\n" + CSV,
    "empty columns": CSV.replace("\n", ",,\n"),
    "all quoted": '"text"\t"label"\n' + "".join(f'"{t}"\t"{n}"\n' for t, n in ROWS),
    "spaces after commas": "label, text\n" + "".join(f'{n}, "{t}"\n' for t, n in ROWS),
    "pandas' index": ",text,label\n"
    + "".join(f'{i},"{t}",{n}.0\n' for i, (t, n) in enumerate(ROWS)),
    "decimal commas": re.sub(r"(\d)", r"\1,0", SEMICOLONS),
    "names": CSV.replace("1", "Very positive").replace("0", "negative"),
    "exponents": re.sub(r"(\d)", r"\1.00e+00", CSV),
    "truths": CSV.replace("1", "TRUE").replace("0", "false"),
    "joined files": CSV.replace("so so", "\ufefftext,label\nso so"),
    "other usual names": CSV.replace("text,label", "Review,Sentiment"),
    "unknown names": "Titel\nSatz;Wert\n"
    + SEMICOLONS[11:].replace("1", "very_positive").replace("0", "negative"),
    "no header": CSV.partition("\n")[2],
    "no header, semicolons": SEMICOLONS.partition("\n")[2],
    "no header, ids": "".join(f"{i}\tr{i}\t{n}\t{t}\n" for i, (t, n) in enumerate(ROWS)),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_table_however_it_was_saved(read, form):
    assert read(FORMS[form]) == ROWS


def written(write, frame=None):
    file = io.BytesIO()
    write(pd.DataFrame(ROWS, columns=["text", "label"]) if frame is None else frame, file)
    return file.getvalue()


def workbook(frame, file, other="notes"):
    with pd.ExcelWriter(file) as book:
        pd.DataFrame({other: ["Made in May"]}).to_excel(book, sheet_name="About", index=False)
        frame.to_excel(book, sheet_name="Rows", startrow=2, startcol=1)


def arrow_stream(frame, file):
    table = pa.Table.from_pandas(frame)
    with pa.ipc.new_stream(file, table.schema) as writer:
        writer.write_table(table, max_chunksize=2)


FORMATS = {
    "arrow stream": written(arrow_stream),
    "csv": CSV.encode(),
    "csv without a header": CSV.partition("\n")[2].encode(),
    "gzip": gzip.compress(CSV.encode("cp1252")),
    "bzip2": bz2.compress(TSV.encode()),
    "xz": lzma.compress(SEMICOLONS.encode()),
    "zip": written(lambda frame, file: frame.to_csv(file, compression="zip")),
    "parquet": written(pd.DataFrame.to_parquet),
    "feather": written(pd.DataFrame.to_feather),
    "xlsx": written(workbook),
    "json lines": gzip.compress(written(lambda f, to: f.to_json(to, orient="records", lines=True))),
    "json on one line": written(lambda frame, file: frame.to_json(file, orient="records")),
    "json lists": json.dumps({"text": [t for t, _ in ROWS], "label": [1, 0, 0]}).encode(),
    **{
        f"json {way}": written(
            lambda frame, file, way=way: frame.to_json(file, orient=way, indent=2)
        )
        for way in ("records", "columns", "index", "split", "table")
    },
}


@pytest.mark.parametrize("form", FORMATS)
def test_a_table_whatever_it_is_called(read, form):
    for file in ("rows", "a.txt", "a.csv", "a.json", "a.xlsx", "a.csv.gz"):
        assert read(FORMATS[form], file) == ROWS, file


@pytest.mark.parametrize(
    "form", ["arrow stream", "gzip", "bzip2", "xz", "zip", "parquet", "xlsx", "json records"]
)
def test_a_truncated_table(read, form):
    with pytest.raises(burnish.InputError, match=r"truncated or damaged|is not JSON"):
        read(FORMATS[form][:-12], "rows")


def test_a_compressed_table_with_a_wrong_checksum(read):
    content = gzip.compress(CSV.encode(), compresslevel=0).replace(b"good", b"food")
    with pytest.raises(burnish.InputError, match="damaged: CRC check failed"):
        read(content)


def test_lines_with_commas_are_no_table(read):
    for lines in (["yes, sure", "no, thanks"], ["[Music] so, 1", "well, then"], ["question, sir"]):
        assert read("\n".join(lines), "a.txt") == [(line,) for line in lines]


def test_a_table_of_only_words_without_an_extension(read):
    assert read("text,author\nso so,ann\nquite good,bob\n", "rows", label="none") == [
        ("so so",),
        ("quite good",),
    ]


def test_two_sheets_of_samples(read):
    with pytest.raises(burnish.InputError, match="any of the sheets 'About', 'Rows'"):
        read(written(lambda frame, file: workbook(frame, file, other="text")))


PROSE = [f"it was {word} indeed" for word in "abcdefghijkl"]
IDS = [f"s{number}" for number in range(12)]
NAMES = [f"Ann {letter}x" for letter in "ABCDEFGHIJKL"]
CHAT = [[{"role": "user", "content": text}] for text in PROSE]


def as_json_lines(**columns):
    return pd.DataFrame(columns).to_json(orient="records", lines=True)


@pytest.mark.parametrize(
    "columns",
    [
        {"id": IDS, "tokens": [text.split() for text in PROSE], "tags": [[0, 1, 0, 0]] * 12},
        {"sentence_id": IDS, "document": IDS, "satz": PROSE},
        {"user_name": NAMES, "when": ["2024-05-03 10:00"] * 12, "satz": PROSE},
        {"kennung": IDS, "satz": PROSE},
    ],
)
def test_the_text_beside_ids_and_names(read, columns):
    expected = [(text,) for text in PROSE]
    assert read(as_json_lines(**columns), config={"architectures": ["BertModel"]}) == expected
    if "tokens" not in columns:
        content = pd.DataFrame(columns).to_csv(index=False)
        assert read(content, config={"architectures": ["BertModel"]}) == expected


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"source": ["forum"] * 12, "messages": CHAT}, "'messages' holds a list"),
        ({"kind": ["forum"] * 12, "turns": CHAT}, "'turns' holds a list"),
        ({"id": IDS, "input": [[5, 6, 7]] * 12}, "'input' holds a list|no column holds text"),
        ({"tokens": [["play", "##ing"]] * 12}, "'tokens' holds a list"),
        ({"text": [str(text.split()) for text in PROSE]}, "'text' holds a list"),
        (
            {"laden": NAMES, "urteil": ["这家店的菜味道很好"] * 12},
            "'laden', 'urteil' could be the text",
        ),
        ({"laden": NAMES, "folge": ["acgt" * 9 + n for n in "abcdefghijkl"]}, "could be the text"),
        ({"sentence": range(12), "satz": PROSE}, "'sentence', 'satz' could be the text"),
        ({"laden": NAMES, "preis": range(12)}, "no column holds text"),
        ({"kennung": IDS, "label": [0, 1] * 6}, "no column holds text"),
        ({"file": [f"{n}.png" for n in "abcdefghijkl"]}, "no column holds text"),
    ],
)
def test_ids_names_and_lists_are_not_read_as_text(read, columns, message):
    with pytest.raises(burnish.InputError, match=f"({message}).*\n.*--text-column"):
        read(as_json_lines(**columns), label="none")


def test_a_spreadsheets_text_file_is_a_table(read):
    assert read(TSV.encode("utf-16"), "a.txt") == ROWS
    assert read("a\tb\nc, d\n", "a.txt") == [("a\tb",), ("c, d",)]


@pytest.mark.parametrize("separator", [",", "\t"])
def test_quoted_fields_hold_anything(read, separator):
    text = f'one{separator} "two"\n\nthree'
    quoted = text.replace('"', '""').replace("\n", "\r\n")
    assert read(f'label{separator}text\n1{separator}"{quoted}"\n') == [(text, 1)]


def test_stray_quotes_do_not_join_rows(read):
    rows = [('"opens here', 1), ("between", 0), ('closes here"', 1)]
    assert read("text\tlabel\n" + "".join(f"{t}\t{n}\n" for t, n in rows), "a.tsv") == rows
    assert read('text,label\n"no" he said,0\n') == [('"no" he said', 0)]


@pytest.mark.parametrize("separator", [",", "\t"])
@pytest.mark.parametrize("before", [0, 1500])
def test_sparks_escaped_quotes(read, separator, before):
    lines = ["text;label", *["so so;0"] * before, r'"he said \"hi\", ok";1', r'"\"a\\b\"";0']
    content = "\n".join([*lines, r"in C:\dir;1"]).replace(";", separator)
    assert read(content)[before:] == [('he said "hi", ok', 1), (r'"a\b"', 0), (r"in C:\dir", 1)]


def test_backslashes_among_doubled_quotes_are_text(read):
    content = 'text,label\n"in C:\\",1\n"a\\\\b ""c""",0\n'
    assert read(content) == [("in C:\\", 1), ('a\\\\b "c"', 0)]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
@pytest.mark.parametrize("text", ["naïve", "a café", "Größe", "São João", "only £5"])
def test_a_few_accents(read, text, encoding):
    for rows in (0, 300):
        content = "text,notes\n" + f"so,{'fine ' * 200}\n" * rows + f"{text},\n"
        assert read(content.encode(encoding), label="none")[rows:] == [(text,)]


def test_a_very_long_field(read):
    limit = csv.field_size_limit()
    assert read(f'text,notes\nhello,"{"x" * 2 * limit}"\n') == [("hello",)]
    assert csv.field_size_limit() == limit


def test_one_column_keeps_its_commas(read):
    assert read("text\nyes, sure\nno, not now\n") == [("yes, sure",), ("no, not now",)]
    assert read("text\nyes\nno, comment\n") == [("yes",), ("no, comment",)]
    assert read('yes, sure\nno\n"a ""b"""\n') == [("yes, sure",), ("no",), ('a "b"',)]


def test_a_label_is_not_taken_for_a_header(read):
    config = {"id2label": {"0": "question", "1": "comment"}}
    content = "why is that,question\nit is so,comment\nand how,question\nindeed so,comment\n"
    assert [label for _, label in read(content, config=config)] == [0, 1, 0, 1]


def test_json_lines(read):
    content = (
        '{"id": 7, "Text": "good, very", "label": 1.0, "tags": ["a", "b"]}\r\n\n'
        '{"label": "negative", "text": "a bad caf\\u00e9"}\n{"text": "so so", "label": [0]}'
    )
    assert read(content, "a.jsonl") == ROWS
    assert read('"half \\ud83d"\n', "a.ndjson") == [("half ?",)]
    assert read('{"a": {"b": "in"}, "text": "out"}', "a.json", text=["a.b"]) == [("in",)]


def test_pairs(read):
    content = "hypothesis,premise,label\nb,a,1\n"
    assert read(content) == [("a", "b", 1)]
    assert read('{"prompt": "2+2=", "continuation": "4"}') == [("2+2=", "4")]
    assert read('{"prompt": "1 2 3"}') == [("1 2 3",)]
    assert read(content, text=["Hypothesis", "2"]) == [("b", "a", 1)]


def test_named_columns_win(read):
    content = "Report, May\ntext,label,Mein Satz,Wert\na,0,b,1\n"
    assert read(content, text=["mein_satz"], label="WERT") == [("b", 1)]


def test_rows_without_text_keep_the_labels_in_step(read):
    with warns("1 of 21 rows have no text and are left out; the first is line 2"):
        assert read("text,label\n,1\n" + "a,0\nb,1\n" * 10) == [("a", 0), ("b", 1)] * 10


def test_many_lost_labels_bar_a_budget(read):
    for count, is_barred in ((1, True), (30, False)):
        with warns("matches the label 'meh'"):
            read("text,label\na,meh\n" + "b,1\n" * count)
        assert ("--label-column none" in read.guess) == is_barred
    assert read("text,label\na,meh\n", label="none") == [("a",)]
    assert not read.guess


def test_a_cross_encoder_has_classes(read, side_files, tmp_path):
    side_files["sentence_bert_config.json"] = tmp_path / "sentence_bert_config.json"
    side_files["sentence_bert_config.json"].write_text("{}")
    assert (
        read(CSV, config={"architectures": ["BertForSequenceClassification"], **SENTIMENT}) == ROWS
    )
    assert read(CSV) == [(text,) for text, _ in ROWS]


@pytest.mark.parametrize(
    ("labels", "expected", "message"),
    [
        (["1", ""], [1, -1], "1 of 2 samples have no label, as they leave it empty"),
        (["negative", "meh"], [0, -1], "matches the label 'meh', so 1 of 2 samples have no label"),
        (["neg", "pos"], None, "no labels.\nUse class numbers or names such as 'NEGATIVE'"),
        (["1", "2"], None, "the label '2' is not among the model's classes, 0 to 1"),
        (["0.5", "1"], [-1, 1], "matches the label '0.5'"),
        (["-1", "1"], [-1, 1], "matches the label '-1'"),
    ],
)
def test_labels_that_are_no_class(read, labels, expected, message):
    with warns(message):
        rows = read("text,label\n" + "".join(f"a,{label}\n" for label in labels))
    assert rows == ([("a", n) for n in expected] if expected else [("a",)] * 2)


def test_a_test_split_has_no_labels(read):
    assert read("text,label\na,-1\nb,\n") == [("a",), ("b",)]


def test_numbers_that_are_names(read):
    config = {"id2label": {"0": "1", "1": "10", "2": "2"}}
    assert read("text,label\na,2\nb,1.0\n", config=config) == [("a", 2), ("b", 0)]


def test_a_model_that_names_no_classes(read):
    assert read(CSV, config={}) == ROWS
    assert read("text,label\na,b\n", config={"label2id": {"b": 3}}) == [("a", 3)]
    with warns("the model has no names of classes to match with the label 'b'"):
        assert read("text,label\na,b\n", config={}) == [("a",)]


@pytest.mark.parametrize(
    "config",
    [
        {"architectures": ["BertModel"]},
        {"architectures": ["BertForTokenClassification"], **SENTIMENT},
        {"architectures": ["BertForSequenceClassification"], "id2label": {"0": "score"}},
    ],
)
def test_labels_mean_nothing_to_some_models(read, config):
    assert read(CSV, config=config) == [(text,) for text, _ in ROWS]
    with warns("--label-column is not used"):
        read(CSV, config=config, label="label")


def test_a_column_that_may_hold_labels_is_not_guessed(read):
    with warns("If they are in 'stars', give --label-column"):
        assert read(CSV.replace("label", "stars")) == [(text,) for text, _ in ROWS]


@pytest.mark.parametrize(
    ("content", "options", "cause", "next_step"),
    [
        ("query,body\na,b\n", {}, "columns 'query', 'body' could be the text", "--text-column"),
        ("a b\tc d\t1\ne f\tg h\t0\n", {}, "columns 1, 2 could be the text", "number as --text"),
        ("text,class,target\na,0,1\n", {}, "'class', 'target' could be the label", "--label-col"),
        ("x1,x2\n0.5,1\n", {}, "no column holds text; there are 'x1', 'x2'", "numpy.savez"),
        (CSV, {"text": ["txt"]}, "there is no column 'txt'", "one of 'text', 'label'"),
        (CSV, {"text": ["1", "2", "3"]}, "3 text columns", "twice for a pair"),
        (CSV, {"text": ["1"], "label": "text"}, "both the text and the label", "different"),
        ("text,text\na,b\n", {"text": ["text"]}, "1 and 2 are both called 'text'", "number"),
        ("text,y\na,pos\n", {"label": "y"}, "matches the label 'pos'", "--classes"),
        (CSV + "oh, no,1\n", {}, "line 5 has 3 fields, but the header has 2", "quotes"),
        (CSV + '"oh no,1\nfine,0\n', {}, "line 5 opens a quote", '""'),
        (CSV.encode() + b"caf\xe9,1", {}, "line 3 is UTF-8, but other lines are not", "UTF-8"),
        ("text\nTo był śmieszny i mądry film".encode("cp1250"), {}, "might be cp1250", "UTF-8"),
        (
            "text\nとても良い映画でした".encode("shift_jis"),
            {},
            "is not UTF-8, and might be",
            "UTF-8",
        ),
        ("text,label\n,1\na,0\n", {}, "1 of 2 rows have no text", "Remove those rows"),
        ("text,label\n", {}, "has no text", "one sample a row"),
        ("text,label\n,1\n", {}, "the column 'text' is empty in every row", "--text-column"),
        ("", {}, "has no text", "one sample a row"),
        ('```\n{"text": "a"}\n```', {"file": "a.jsonl"}, "line 1 is not JSON", "object a line"),
        ('{"text": "a"}\n{"text": ', {"file": "a.jsonl"}, "line 2 is not JSON", "object a line"),
    ],
)
def test_refusals(read, content, options, cause, next_step):
    with pytest.raises(burnish.InputError) as error:
        read(content, **options)
    first, second = str(error.value).splitlines()
    assert cause in first
    assert next_step in second


def test_rows_are_not_kept_in_memory(tmp_path, side_files):
    path = tmp_path / "big.csv"
    path.write_text("text,notes,label\n" + f"a,{'x' * 2000},1\n" * 3000)
    read_samples(path, side_files, INPUTS, [], "")  # for the imports
    tracemalloc.start()
    try:
        assert len(read_samples(path, side_files, INPUTS, [], "")) == 3000
        assert tracemalloc.get_traced_memory()[1] < path.stat().st_size / 2
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(("file", "count"), [("sst2/dev.tsv", 872), ("imdb/test.csv", 500)])
def test_real_tables(read, shared, file, count):
    path = shared / "data" / file
    with path.open(encoding="utf-8", newline="") as text:
        _, *rows = csv.reader(text, delimiter="\t" if path.suffix == ".tsv" else ",")
    found = read(path.read_bytes(), path.name)
    assert len(found) == count
    assert [(len(t), n) for t, n in found] == [(len(t.strip()), int(n)) for t, n in rows]


def test_columns_and_classes_on_the_command_line(cli, side_files):
    nodes = [
        helper.make_node("Gather", ["table", "input_ids"], ["each"]),
        helper.make_node("ReduceMean", ["each"], ["logits"], axes=[1], keepdims=0),
    ]
    table = np.eye(2, dtype=np.float32)[np.arange(256) % 2]
    inputs = [value("input_ids", ["batch", "length"], TensorProto.INT64)]
    model = make_model(nodes, inputs, [value("logits", ["batch", 2])], {"table": table})
    onnx.save(model, cli.folder / "net.onnx")
    (cli.folder / "names.txt").write_text("even\nodd\n")
    (cli.folder / "a.csv").write_text("one;two;kind\n" + "a a;bdb d;EVEN\nb b;aca c;odd\n" * 10)

    command = ("optimize", "net.onnx", "--data", "a.csv", "--classes", "names.txt", *QUICK_FLAGS)
    cli.refuses(*command, cause="'one', 'two' could be the text", next_step="--text-column")
    report = cli(*command, "--text-column", "two", "--json").expect(0).json()
    assert report["samples"]["labelled"]
    cli("run", "net.burnish", "--data", "a.csv", "--text-column", "one", "-o", "out.npz").expect(0)
    assert np.load(cli.folder / "out.npz")["logits"].argmax(1).tolist() == [1, 0] * 10
