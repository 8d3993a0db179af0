"""A model's classes, and the names that each goes by."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from burnish._errors import InputError
from burnish._hub.config import architecture_of, embeds_sentences, read_config
from burnish._readers.files import open_file
from burnish._readers.names import fold, whole_number

# A number, or a WordNet or Freebase id, before a name.
_ID_AND_NAME = re.compile(r"(n?\d+|/m/[0-9a-z_]+)[\s:,;._-]+(\D.*)")
_WITHOUT_CLASSES = re.compile(r".*Model|.*For(?!(Image|Sequence)Classification)[A-Z].*")


class Classes:
    def __init__(self, count: int | None) -> None:
        self.count = count
        self.names: dict[int, str] = {}
        # In order of precedence, since "Cardigan" is a dog and "cardigan" is not.
        self._indexes: list[dict[str, set[int]]] = []

    def add(self, names: Iterable[tuple[int, str]], *, with_ids: bool = False) -> None:
        """Give classes further names, which yield to those they have."""
        indexes: list[dict[str, set[int]]] = [{}, {}, {}, {}]
        for number, name in names:
            self.names.setdefault(number, name)
            parts = [name]
            if with_ids and (match := _ID_AND_NAME.fullmatch(name)):
                parts = list(match.groups())
            parts += [part.strip(" '\"") for part in parts[-1].split(",")]
            keys = ([name], parts, [fold(name)], map(fold, parts))
            for index, spellings in zip(indexes, keys, strict=True):
                for spelling in filter(None, spellings):
                    index.setdefault(spelling, set()).add(number)
        self._indexes += indexes

    def named(self, name: str) -> set[int]:
        """The classes that go by this name."""
        if (number := whole_number(name)) is not None:
            spellings = [name, str(number)]
        else:
            spellings = [name, fold(name)]
            if match := _ID_AND_NAME.fullmatch(name):
                spellings += [part for part in match.groups() if not part.isdigit()]
                spellings.append(fold(match[2]))
        found = (index[key] for key in spellings for index in self._indexes if key in index)
        return next(found, set())

    def has_number(self, number: int) -> bool:
        return number >= 0 and (self.count is None or number < self.count)


def listed_classes(file: Path) -> Classes:
    """From a file with a line for each class."""
    lines = [line for _, line in open_file(file).filled_lines()]
    classes = Classes(len(lines))
    classes.add(enumerate(lines), with_ids=True)
    return classes


def _described(side_files: Mapping[str, Path]) -> tuple[dict[str, Any], int | None]:
    """The model's settings, and the count of classes that they state."""
    config = read_config(side_files, "config.json")
    if isinstance(timm := config.get("pretrained_cfg"), dict):
        config = timm | config
    if isinstance(count := config.get("num_classes"), int):
        return config, count
    return config, max((number + 1 for number, _ in _names_in(config)), default=None)


def _names_in(config: Mapping[str, Any]) -> list[tuple[int, str]]:
    return _numbered(config.get("id2label")) or _numbered(config.get("label_names"))


def model_classes(side_files: Mapping[str, Path]) -> Classes | None:
    """As `named_classes`, but None if no single class is the answer for a whole sample."""
    if _classifies(*_described(side_files)) and not embeds_sentences(side_files):
        return named_classes(side_files)
    return listed_classes(side_files["classes.txt"]) if "classes.txt" in side_files else None


def named_classes(side_files: Mapping[str, Path]) -> Classes:
    """What is known of the classes, which may be nothing."""
    config, count = _described(side_files)
    names, classes = _names_in(config), Classes(count)
    if "classes.txt" in side_files:
        classes = listed_classes(side_files["classes.txt"])
        if count not in (None, classes.count):
            raise InputError(
                f"the list of classes has {classes.count} lines, but the model has {count} "
                "classes.\nGive --classes a file with a line for each, in the order of the outputs."
            )
    classes.add(names)
    if isinstance(numbers := config.get("label2id"), dict) and not names:
        classes.add(_numbered({number: name for name, number in numbers.items()}))
    if isinstance(described := config.get("label_descriptions"), dict):
        classes.add((n, str(described[name])) for n, name in names if name in described)
    return classes


def _numbered(names: object) -> list[tuple[int, str]]:
    if isinstance(names, list):
        names = dict(enumerate(names))
    if not isinstance(names, dict):
        return []
    return [(int(key), str(name)) for key, name in names.items() if str(key).isdecimal()]


def _classifies(config: Mapping[str, Any], count: int | None) -> bool:
    """Whether one of several classes may be the answer for a whole sample."""
    return (
        count not in (0, 1)
        and config.get("problem_type") in (None, "single_label_classification")
        and not _WITHOUT_CLASSES.fullmatch(architecture_of(config))
    )
