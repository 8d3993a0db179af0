from typing import NoReturn

from burnish._errors import Unsupported


def refuse_framework(framework: str) -> NoReturn:
    raise Unsupported(
        f"Burnish cannot optimize a {framework} model yet.\n"
        "Export it to ONNX, and give that file to nav.onnx.optimize."
    )
