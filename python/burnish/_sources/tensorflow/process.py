"""A process for TensorFlow, which cannot share one with PyTorch's compiler."""

import os
import signal
import subprocess
import sys
import tempfile
import threading
import weakref
from multiprocessing import Pipe
from typing import Any, Self

from burnish._errors import Error, RuntimeFailure
from burnish._sources.tensorflow.messages import printable

_DEADLINE_SECONDS = 1800
_ENVIRONMENT = {
    # TensorFlow and JAX would otherwise probe for a cloud.
    "NO_GCE_CHECK": "true",
    "TPU_SKIP_MDS_QUERY": "1",
    "ORT_DISABLE_TELEMETRY": "1",
    "KERAS_BACKEND": "tensorflow",
    "JAX_PLATFORMS": "cpu",
    "TF_FORCE_GPU_ALLOW_GROWTH": "true",
}


def _end(child: "subprocess.Popen[bytes]", parent: int, *files: Any) -> None:
    if os.getpid() == parent:
        child.kill()
        child.wait()
    for file in files:
        file.close()


class Process:
    """It is stopped between requests, and dies with this object or with its parent."""

    def __init__(self, gpu: bool = False) -> None:
        self._connection, theirs = Pipe()
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        self._lock = threading.Lock()
        command = [sys.executable, "-P", "-m", "burnish._sources.tensorflow.child"]
        env = os.environ | _ENVIRONMENT | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))}
        with theirs:
            self._child = subprocess.Popen(
                [*command, str(theirs.fileno())],
                stdin=subprocess.PIPE,
                stdout=self._log,
                stderr=self._log,
                pass_fds=[theirs.fileno()],
                env=env if gpu else env | {"CUDA_VISIBLE_DEVICES": "-1"},
                # Ctrl-C ends the search, which still needs its baseline.
                start_new_session=True,
            )
        files = self._connection, self._log, self._child.stdin
        self.close = weakref.finalize(self, _end, self._child, os.getpid(), *files)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_details: object) -> None:
        self.close()

    def call(self, function: str, *arguments: object) -> Any:
        """`function` is "module:name", or ".name" for a method of the held object."""
        return self._request(function, arguments, hold=False)

    def hold(self, factory: str, *arguments: object) -> None:
        self._request(factory, arguments, hold=True)

    def _request(self, function: str, arguments: tuple[object, ...], hold: bool) -> Any:
        with self._lock:
            if not self.close.alive:
                raise RuntimeFailure("TensorFlow's process has ended.\nOptimize the model again.")
            try:
                reply = self._exchange((function, arguments, hold))
            except BaseException:
                # A late reply would be taken for the next request's.
                self.close()
                raise
        if isinstance(reply, Error):
            raise reply
        return reply

    def _exchange(self, request: object) -> Any:
        try:
            self._child.send_signal(signal.SIGCONT)
            self._connection.send(request)
            if not self._connection.poll(_DEADLINE_SECONDS):
                raise RuntimeFailure(
                    f"TensorFlow gave no answer in {_DEADLINE_SECONDS} s.\n"
                    "Check that the model ends on these inputs."
                )
            reply = self._connection.recv()
        except (EOFError, ConnectionError):
            raise RuntimeFailure(
                f"TensorFlow's process {self._ending()}.\n"
                "Check that there is memory enough, and that TensorFlow runs the model by itself."
            ) from None
        # Its threads spin after a call, and would slow the next contender.
        self._child.send_signal(signal.SIGSTOP)
        if self._child.returncode is None:
            os.waitid(os.P_PID, self._child.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
        return reply

    def _ending(self) -> str:
        status = self._child.wait()
        how = f"ended with status {status}"
        if status < 0:
            how = f"was ended by a signal ({signal.strsignal(-status)})"
        self._log.seek(0)
        lines = self._log.read().decode(errors="replace").strip().splitlines()
        return f"{how}; it last wrote: {printable(lines[-1][-200:])}" if lines else how
