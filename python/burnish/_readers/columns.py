"""Which columns of a table hold the text and the labels."""

from collections.abc import Sequence
from itertools import islice

from burnish._errors import InputError
from burnish._readers import content
from burnish._readers.classes import Classes
from burnish._readers.content import mostly
from burnish._readers.findings import Findings
from burnish._readers.names import fold, is_number, quoted, whole_number
from burnish._readers.table import HEAD, Table

# All folded. A name in an earlier set wins over any in a later one.
_TEXTS = (
    {"text", "sentence"},
    {"body", "comment", "commenttext", "content", "document", "message", "phrase", "prompt"}
    | {"query", "question", "review", "reviewtext", "tweet", "utterance"},
    {"tokens", "words", "messages", "conversation", "conversations"},
)
_LABELS = (
    {"label", "labels", "goldlabel"},
    {"category", "class", "intent", "labelid", "labelname", "labeltext", "polarity", "sentiment"}
    | {"target", "y"},
)
_PAIRS = (
    *((f"{word}1", f"{word}2") for word in ("sentence", "text", "question")),
    *((f"{word}a", f"{word}b") for word in ("sentence", "text")),
    *(("question", second) for second in ("sentence", "context", "passage")),
    ("premise", "hypothesis"),
    ("query", "passage"),
    *(("prompt", second) for second in ("continuation", "completion")),
)
USUAL_NAMES = {"id", "anchor"}.union(*_TEXTS, *_LABELS, *_PAIRS)


def choose_columns(
    table: Table,
    text_columns: list[str],
    label_column: str,
    classes: Classes | None,
    labelled: bool,
    findings: Findings,
) -> tuple[list[int], int | None]:
    """One text column or two, and the label's. Without classes no label is looked for."""
    if len(text_columns) > 2:
        raise InputError(
            f"{len(text_columns)} text columns are given: {quoted(text_columns)}.\n"
            "Give --text-column once, or twice for a pair."
        )
    head = [cells for _, cells in islice(table.rows(), HEAD)]
    if not head:
        raise InputError(f"{table.path}: the file has no text.\nWrite one sample a row.")
    values = {c: [row[c] for row in head if row[c]] for c in range(len(table.names))}

    label = column_given(table, label_column, "--label-column") if label_column else None
    texts = [column_given(table, name, "--text-column") for name in text_columns]
    if label in texts:
        raise InputError(
            f"{table.path}: {label_column!r} is given as both the text and the label.\n"
            "Give --text-column and --label-column different columns."
        )
    texts = texts or _text_columns(table, {c: v for c, v in values.items() if c != label}, classes)
    if label is None and classes and labelled:
        others = {c: v for c, v in values.items() if c not in texts}
        label = _label_column(table, others, classes, findings)
    return texts, label


def _ambiguous(table: Table, columns: list[int], role: str, how: str) -> InputError:
    by = "name" if any(table.names) else "number"
    return InputError(
        f"{table.path}: any of the columns {table.listed(columns)} could be the {role}.\n"
        f"Give its {by} as {how}."
    )


def column_given(table: Table, name: str, flag: str) -> int:
    everything = list(range(len(table.names)))
    found = [c for c in everything if table.names[c] == name] or [
        c for c in everything if fold(table.names[c]) == fold(name)
    ]
    if len(found) > 1:
        raise InputError(
            f"{table.path}: columns {found[0] + 1} and {found[1] + 1} are both called {name!r}.\n"
            f"Give {flag} the column's number."
        )
    if found:
        return found[0]
    if name.isdecimal() and int(name) - 1 in everything:
        return int(name) - 1
    names = f"one of {quoted(filter(None, table.names))}, or " * any(table.names)
    raise InputError(
        f"{table.path}: there is no column {name!r}{'' if names else ', and no header'}.\n"
        f"Give {flag} {names}a number from 1 to {len(everything)}."
    )


def column_named(table: Table, names: Sequence[str]) -> int | None:
    """That of the first of these folded names that the table has."""
    folded = [fold(name) for name in table.names]
    return next((folded.index(name) for name in names if name in folded), None)


def _by_name(table: Table, columns: list[int], tiers: tuple[set[str], ...]) -> list[int]:
    found = ([c for c in columns if fold(table.names[c]) in names] for names in tiers)
    return next(filter(None, found), [])


def _text_columns(table: Table, values: dict[int, list[str]], classes: Classes | None) -> list[int]:
    labels = _by_name(table, list(values), _LABELS)
    worded = [
        c
        for c, v in values.items()
        if v and c not in labels and not mostly(content.is_identifier, v)
    ]
    if classes:
        worded = [c for c in worded if not all(map(classes.named, values[c]))]
    unnamed = [c for c in worded if not content.heads_identifiers(table.names[c])]
    prose = [c for c in unnamed if mostly(content.is_prose, values[c], 0.26)]

    by_name = {fold(table.names[c]): c for c in values}
    if pair := next((pair for pair in _PAIRS if by_name.keys() >= set(pair)), None):
        found = [by_name[name] for name in pair]
        # An answer may be a number.
        if len(values) == 2 or found[0] in worded:
            return found
    if len(values) == 1 and _by_name(table, list(values), _TEXTS):
        return list(values)
    # A usual name is not enough: "sentence" may number the sentences, and "document" name a file.
    if found := _by_name(table, list(values), _TEXTS[:1]):
        rivals = [] if set(found) & set(worded) else prose
    elif found := _by_name(table, worded, _TEXTS):
        rivals = [] if set(found) & set(prose) else prose
    elif prose:
        # A long value without spaces may be the text too: a sequence, or a formula.
        found = prose
        rivals = [c for c in unnamed if _length(values[c]) > max(_length(values[p]) for p in prose)]
        if not rivals and not prose[1:] and mostly(content.is_proper_name, values[prose[0]]):
            found = []
    else:
        found, rivals = [c for c in unnamed if not _could_be_names(values[c])], []
    if len(found := sorted({*found, *rivals})) > 1:
        raise _ambiguous(table, found, "text", "--text-column, or two of them for a pair")
    if not found and len(values) == 1 and (not any(table.names) or unnamed):
        found = [c for c, v in values.items() if not mostly(content.is_identifier, v)]
    if not found:
        columns = table.listed(list(values)) or "none"
        raise InputError(
            f"{table.path}: no column holds text; there are {columns}.\n"
            "Give one as --text-column, or save numbers with numpy.savez and give that .npz."
        )
    return found


def _length(values: list[str]) -> float:
    return sum(map(len, values)) / len(values)


def _could_be_names(words: list[str]) -> bool:
    """They are capitalized, or a few that recur."""
    return mostly(str.istitle, words) or 4 * len(set(words)) < len(words)


def _label_column(
    table: Table, values: dict[int, list[str]], classes: Classes, findings: Findings
) -> int | None:
    found = _by_name(table, list(values), _LABELS)
    if not found:
        values = {c: v for c, v in values.items() if not content.heads_identifiers(table.names[c])}
        found = [c for c, v in values.items() if v and all(_names_class(x, classes) for x in v)]
    if not found:
        found = [c for c, v in values.items() if _could_be_labels(v, classes)]
        if found and any(table.names):
            findings.note(
                f"{table.path}: no column is called 'label', so the samples are used without "
                f"labels.\nIf they are in {table.listed(found)}, give --label-column.",
                "No column is named as the labels, so the samples were used without labels.",
            )
            return None
    if len(found) > 1:
        raise _ambiguous(table, found, "label", "--label-column")
    return found[0] if found else None


def _names_class(value: str, classes: Classes) -> bool:
    return not is_number(value) and bool(classes.named(value))


def _could_be_labels(values: list[str], classes: Classes) -> bool:
    """Labels recur, or are class numbers that do not count the rows."""
    numbers = [n for value in values if (n := whole_number(value)) is not None]
    if len(set(values)) < len(values):
        return len(numbers) == len(values) or all(value[0].isalpha() for value in values)
    if not values or len(numbers) < len(values):
        return False
    counts_rows = len(numbers) > 2 and numbers == sorted(numbers)
    return not counts_rows and all(0 <= n < (classes.count or 2) for n in numbers)
