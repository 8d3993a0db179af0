"""What sentence-transformers saved about a model."""

import json
from dataclasses import dataclass
from typing import Any

from burnish._base.files import stays_inside
from burnish._errors import Unsupported, damaged
from burnish._hub.config import default_prompt
from burnish._hub.stores import Store

SETTINGS = "config_sentence_transformers.json"


@dataclass(frozen=True)
class Step:
    kind: str
    folder: str


@dataclass(frozen=True)
class Sentences:
    steps: list[Step]
    settings: dict[str, Any]

    @property
    def kind(self) -> str:
        """The library's class."""
        return str(self.settings.get("model_type") or "SentenceTransformer")

    @property
    def prompt(self) -> str:
        return default_prompt(self.settings)

    def notes(self) -> list[str]:
        if not self.prompt:
            return []
        return [
            f"Texts from files get the model's prompt {self.prompt!r}. Put it before each text "
            "that you tokenize yourself."
        ]


def sentences_of(store: Store) -> Sentences | None:
    """None if transformers alone runs all of the model."""
    path = store.fetch("modules.json")
    if path is None:
        return None
    try:
        modules = [(module["type"], module["path"]) for module in json.loads(path.read_bytes())]
        steps = [Step(kind.rpartition(".")[2], folder.strip("/")) for kind, folder in modules]
        if not steps or not all(stays_inside(folder) for _, folder in modules):
            raise ValueError("it lists no module, or one outside the model's folder")
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        raise damaged("the model's modules.json cannot be read", error) from error
    if foreign := [kind for kind, _ in modules if not kind.startswith("sentence_transformers.")]:
        raise Unsupported(
            f"{store.name} needs its own code for {foreign[0]}, and Burnish runs none.\n"
            "Load the model in a function and give file.py:function, or name its ONNX file."
        )
    store.require_known([SETTINGS])
    sentences = Sentences(steps, store.settings(SETTINGS))
    is_plain = sentences.kind == "CrossEncoder" and steps == [Step("Transformer", "")]
    return None if is_plain and not sentences.prompt else sentences
