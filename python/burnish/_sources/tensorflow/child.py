"""The main of a `Process`."""

import fcntl
import importlib
import os
import pkgutil
import signal
import sys
from multiprocessing.connection import Connection
from typing import Any

from burnish._errors import Error, RuntimeFailure
from burnish._sources.tensorflow.messages import reason_of


def _die_with_parent() -> None:
    """The kernel kills us, stopped or busy, when the parent's end of our stdin closes.

    PR_SET_PDEATHSIG would do so as soon as the thread that started us ends.
    """
    fcntl.fcntl(0, fcntl.F_SETOWN, os.getpid())
    fcntl.fcntl(0, fcntl.F_SETSIG, signal.SIGKILL)
    fcntl.fcntl(0, fcntl.F_SETFL, os.O_ASYNC | os.O_NONBLOCK)
    try:
        os.read(0, 1)
    except BlockingIOError:
        return
    sys.exit("the parent has already ended")


def main() -> None:
    _die_with_parent()
    # It takes seconds, which the parent can spend on the first request.
    importlib.import_module("tensorflow")
    connection = Connection(int(sys.argv[1]))
    held: Any = None
    while True:
        name, arguments, hold = connection.recv()
        try:
            is_method = name.startswith(".")
            reply = (getattr(held, name[1:]) if is_method else pkgutil.resolve_name(name))(
                *arguments
            )
            if hold:
                held, reply = reply, None
        except Error as error:
            reply = error
        except Exception as error:  # TensorFlow's errors have no common base.
            reply = RuntimeFailure(
                f"TensorFlow failed: {reason_of(error)}.\nCheck that it runs the model by itself."
            )
        connection.send(reply)


if __name__ == "__main__":
    main()
