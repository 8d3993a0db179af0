"""Questions on passages: SQuAD's JSON, or a table."""

import json
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from burnish._errors import InputError
from burnish._readers.columns import column_given, column_named
from burnish._readers.content import is_list
from burnish._readers.records import json_document
from burnish._readers.request import Request
from burnish._readers.table import as_cell

_ANSWERS = ("answers.text", "answers", "answer", "answertext")


@dataclass(frozen=True)
class Question:
    question: str
    context: str
    answers: list[str]
    """Empty without labels, or if the passage has none."""


def read_questions(request: Request) -> list[Question]:
    document = json_document(request.file, '"paragraphs"')
    questions = _squad(document, request) if document is not None else _from_table(request)
    return [q if request.labelled else Question(q.question, q.context, []) for q in questions]


def _squad(document: Any, request: Request) -> list[Question]:
    try:
        return [
            Question(
                as_cell(asked["question"]),
                as_cell(paragraph["context"]),
                _answers(asked.get("answers")),
            )
            for article in (document["data"] if isinstance(document, dict) else document)
            for paragraph in article["paragraphs"]
            for asked in paragraph["qas"]
        ]
    except (KeyError, TypeError, AttributeError) as error:
        raise InputError(
            f"{request.path}: the file is not as SQuAD's, at {error}.\nGive 'data', with "
            "'paragraphs' that each have a 'context' and 'qas'."
        ) from None


def _answers(value: Any) -> list[str]:
    if isinstance(value, dict):
        return _answers(value.get("text"))
    if isinstance(value, list):
        return [text for item in value for text in _answers(item)]
    return [text] if (text := as_cell(value)) else []


def _answers_in(cell: str) -> list[str]:
    if is_list(cell) or cell.startswith("{"):
        with suppress(ValueError):
            return _answers(json.loads(cell))
    return _answers(cell)


def _from_table(request: Request) -> list[Question]:
    table = request.table()
    found = [column_given(table, name, "--text-column") for name in request.text_columns if table]
    if table and not found:
        named = (("question", "query"), ("context", "passage"))
        found = [c for names in named if (c := column_named(table, names)) is not None]
    if table is None or len(found) != 2:
        raise InputError(
            f"{request.path}: the model answers questions, and the file has no columns 'question' "
            "and 'context'.\nGive SQuAD's JSON, or name the two with --text-column."
        )
    answers = request.labels_in(table, _ANSWERS)
    return [
        Question(row[found[0]], row[found[1]], [] if answers is None else _answers_in(row[answers]))
        for _, row in request.filled_rows(table, found)
    ]
