"""Not supported yet."""

from typing import NoReturn

from burnish._errors import Unsupported


def add_model_from_package(*args: object, **kwargs: object) -> NoReturn:
    raise Unsupported(
        "Burnish cannot write a Triton model repository yet.\n"
        "Call package.result.save(folder), and copy the ONNX model from that folder."
    )
