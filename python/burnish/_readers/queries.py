"""Queries with their passages, from a table or from BEIR's folder."""

import heapq
import json
import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from burnish._errors import InputError
from burnish._readers.columns import column_given, column_named
from burnish._readers.content import is_list
from burnish._readers.files import open_file
from burnish._readers.names import is_number
from burnish._readers.request import Request
from burnish._readers.table import Table, as_cell
from burnish._readers.tables import open_table

_QUERIES = ("query", "question", "anchor")
_POSITIVES = ("positive", "positives", "positivepassage", "pos")
_PASSAGES = (*_POSITIVES, "passage", "document", "doc", "context", "answer", "text", "sentence")
_NEGATIVES = ("negative", "negatives", "negativepassage", "neg")
_GAINS = ("label", "relevance", "relevant", "score", "isselected")
_TRUTHS = {"true": 1, "false": 0, "yes": 1, "no": 0}
_SPLITS = ("dev", "test", "train")
_MOST_QUERIES = 2000
_MOST_JUDGED = 20


@dataclass
class Collection:
    passages: dict[str, int] = field(default_factory=dict)
    """The number of each text. Some may be no query's."""
    queries: dict[str, dict[int, float]] = field(default_factory=dict)
    """Each one's passages, with their gains."""
    labelled: bool = False
    pairs: list[list[str]] = field(default_factory=list)
    """In the file's order, with its repeats."""

    def add(self, query: str, passage: str, gain: float) -> None:
        self.pairs.append([query, passage])
        number = self.passages.setdefault(passage, len(self.passages))
        self.queries.setdefault(query, {})[number] = gain

    def fill_lists(self, length: int) -> int:
        """Gives a query without an irrelevant passage those that share most rare words with it.

        Returns how many queries had none.
        """
        holders = defaultdict(list)
        for text, number in self.passages.items():
            for word in _words(text):
                holders[word].append(number)
        short = {
            query: own
            for query, own in self.queries.items()
            if (all(own.values()) if self.labelled else len(own) == 1)
        }
        for query, own in short.items():
            shared: Counter[int] = Counter()
            for word in sorted(_words(query) & holders.keys()):
                rarity = math.log(1 + len(self.passages) / len(holders[word]))
                shared.update(dict.fromkeys(holders[word], rarity))
            others = (number for number in self.passages.values() if number not in own)
            count = max(length - len(own), 1)
            own |= dict.fromkeys(heapq.nlargest(count, others, key=shared.__getitem__), 0)
        return len(short)


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.casefold()))


def read_collection(request: Request) -> Collection | None:
    """None if the samples are no queries with passages."""
    if request.path.is_dir():
        return _read_beir(request) if _beir_file(request.path, "corpus") else None
    table = request.table()
    columns = table and _columns(table, request)
    return _read_table(table, *columns, request) if table and columns else None


def _columns(table: Table, request: Request) -> tuple[int, int] | None:
    given = [column_given(table, name, "--text-column") for name in request.text_columns]
    if given:
        return (given[0], given[1]) if len(given) == 2 else None
    query, passage = column_named(table, _QUERIES), column_named(table, _PASSAGES)
    return None if query is None or passage is None else (query, passage)


def _texts_in(cell: str) -> list[str]:
    """A cell may list several passages."""
    try:
        texts = json.loads(cell) if is_list(cell) else [cell]
    except ValueError:
        texts = [cell]
    return list(filter(None, map(as_cell, texts)))


def _gain(cell: str, table: Table, line: int) -> float:
    if cell.lower() in _TRUTHS:
        return _TRUTHS[cell.lower()]
    with suppress(ValueError):
        gain = float(cell.replace(",", ".") if is_number(cell) else cell or 0)
        if math.isfinite(gain):
            return max(gain, 0)
    raise InputError(
        f"{table.path}: in line {line}, the relevance is {cell[:40]!r}.\n"
        "Give a number, with 0 for an irrelevant passage, or give --label-column none."
    )


def _read_table(table: Table, query: int, passage: int, request: Request) -> Collection:
    gains = request.labels_in(table, _GAINS)
    negatives = column_named(table, _NEGATIVES)
    collection = Collection()
    for line, row in request.filled_rows(table, [query, passage]):
        gain = 1 if gains is None else _gain(row[gains], table, line)
        for text in _texts_in(row[passage]):
            collection.add(row[query], text, gain)
        for text in [] if negatives is None else _texts_in(row[negatives]):
            collection.add(row[query], text, 0)
    # Several passages without a label are a query's candidates, and one is its answer.
    are_answers = column_named(table, _POSITIVES) == passage or all(
        sum(own.values()) == 1 for own in collection.queries.values()
    )
    collection.labelled = request.labelled and (gains is not None or are_answers)
    return collection


def _beir_file(folder: Path, stem: str) -> Path | None:
    return min((file for file in folder.glob(f"{stem}.*") if file.is_file()), default=None)


def _beir_rows(file: Path | None, folder: Path, *wanted: tuple[str, ...]) -> Iterator[list[str]]:
    table = file and open_table(open_file(file), [names[0] for names in wanted], None)
    columns = [column_named(table, names) for names in wanted] if table else [None]
    if not table or None in columns[:2]:
        raise InputError(
            f"{file or folder}: a BEIR folder has corpus.jsonl and queries.jsonl, with '_id' and "
            "'text', and qrels/test.tsv, with 'query-id', 'corpus-id' and 'score'.\n"
            "Add what is missing, or give a table of queries and passages."
        )
    for _, row in table.rows():
        yield ["" if column is None else row[column] for column in columns]


def _read_beir(request: Request) -> Collection:
    """The judged passages, and one of the others for each query."""
    folder = request.path
    qrels = next(filter(None, (_beir_file(folder / "qrels", split) for split in _SPLITS)), None)
    judged: defaultdict[str, dict[str, float]] = defaultdict(dict)
    for query, passage, gain in _beir_rows(qrels, folder, ("queryid",), ("corpusid",), ("score",)):
        judged[query][passage] = max(float(gain), 0) if is_number(gain) else 1
    asked = _beir_rows(_beir_file(folder, "queries"), folder, ("id",), ("text",))
    queries = dict(islice(((key, text) for key, text in asked if key in judged), _MOST_QUERIES))
    kept = {
        key: heapq.nlargest(_MOST_JUDGED, judged[key], judged[key].__getitem__) for key in queries
    }
    wanted = {passage for own in kept.values() for passage in own}

    texts: dict[str, str] = {}
    collection = Collection(labelled=request.labelled)
    corpus = _beir_rows(_beir_file(folder, "corpus"), folder, ("id",), ("text",), ("title",))
    for key, text, title in corpus:
        if key in wanted:
            texts[key] = f"{title} {text}".strip()
        elif len(collection.passages) < len(queries):
            collection.passages.setdefault(f"{title} {text}".strip(), len(collection.passages))
    for key, query in queries.items():
        for passage in filter(texts.__contains__, kept[key]):
            collection.add(query, texts[passage], judged[key][passage])
    if not collection.queries:
        raise InputError(
            f"{qrels}: no row names both a query and a passage of the folder.\nCheck the ids."
        )
    return collection
