"""Not supported yet."""

from typing import NoReturn

from burnish.navigator._unsupported import refuse_framework


def optimize(*args: object, **kwargs: object) -> NoReturn:
    refuse_framework("JAX")
