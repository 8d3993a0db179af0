"""Text from TensorFlow or from a model, made fit to print."""

import re

_COLOURS = re.compile(r"\x1b\[[0-9;]*m")
_PREAMBLES = (
    "Detected at node",
    "Exception encountered when",
    "File ",
    "Graph execution error",
    "in user code",
)
_LONGEST = 300


def printable(text: str) -> str:
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def reason_of(error: BaseException) -> str:
    """TensorFlow and Keras put a stack, or a whole configuration, before the cause."""
    text = _COLOURS.sub("", str(error)).rpartition("Exception encountered: ")[2]
    if "in user code:" in text:
        text = re.split(r"\n    \w+(?:Error|Exception): ", text)[-1]
    lines = [line for line in text.splitlines() if line[:1].strip()]
    line = next((line for line in lines if not line.startswith(_PREAMBLES)), type(error).__name__)
    line = re.sub(r"\{\{function_node \S+\}\} ?| ?\[Op:\w+\].*| Full object config: .*", "", line)
    return printable(line[:_LONGEST]).rstrip(". :")
