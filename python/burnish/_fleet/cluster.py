"""The connection to Ray, and where a task may run."""

import contextlib
import itertools
import logging
import os
import socket
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

import ray

import burnish
from burnish._errors import InputError, RuntimeFailure, Unsupported, first_line
from burnish._fleet.kinds import Kind, Node

_CONNECT_SECONDS = 10
_PROBE_SECONDS = 120


def _require_listener(address: str) -> None:
    """Ray would try again for many minutes."""
    try:
        parts = urlsplit(address if "://" in address else f"//{address}")
        if not parts.hostname or parts.port is None:
            raise ValueError("it has no host or no port")
    except ValueError as error:
        raise InputError(
            f"'{address}' is not the address of a Ray cluster.\nGive HOST:PORT, or auto."
        ) from error
    try:
        socket.create_connection((parts.hostname, parts.port), _CONNECT_SECONDS).close()
    except OSError as error:
        raise RuntimeFailure(
            f"no Ray cluster answers at {address}: {error.strerror or error}.\n"
            "Check the address, or start one with `ray start --head`."
        ) from error


@contextlib.contextmanager
def connected(address: str | None) -> Iterator[None]:
    if ray.is_initialized():
        if address is not None:
            raise InputError("this process is connected to Ray already.\nLeave out the address.")
        yield
        return
    address = address or os.environ.get("RAY_ADDRESS") or "auto"
    if address != "auto":
        _require_listener(address)
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    try:
        ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
    except Exception as error:  # Ray's errors have no common base.
        raise RuntimeFailure(
            f"Ray could not connect to {address}: {first_line(error)}.\n"
            "Check the address, Ray's version and its authentication token."
        ) from error
    try:
        yield
    finally:
        ray.shutdown()


def _selector(ids: Any) -> dict[str, str]:
    return {"ray.io/node-id": f"in({','.join(ids)})"}


def _probe() -> Callable[[], tuple[str, str]]:
    # A local function travels by value, so it also runs where Burnish is missing.
    def probe() -> tuple[str, str]:
        try:
            from burnish import _core
        except ImportError:
            return "", ""
        return _core.VERSION, _core.hardware()

    return probe


@dataclass(frozen=True)
class Placement:
    nodes: frozenset[str]
    options: dict[str, Any]
    """Of the task."""


class Cluster:
    def __init__(self) -> None:
        self._hardware: dict[str, str] = {}
        self._turns = itertools.count()

    def nodes(self) -> list[Node]:
        """Those that are alive, and take tasks."""
        nodes = []
        for node in ray.nodes():
            size = node["Resources"].get("CPU", 0), node["Resources"].get("GPU", 0)
            if node["Alive"] and size[0] > 0:
                hardware = self._hardware.get(node["NodeID"], "")
                nodes.append(Node(node["NodeID"], node["Labels"], size, hardware))
        return sorted(nodes, key=lambda node: (sorted(node.own_labels.items()), node.size))

    def inspect(self, wanted: Callable[[Node], bool]) -> dict[str, str]:
        """Learn those nodes' hardware, and that they have this version of Burnish.

        Returns why, for those that did not say and are still alive.
        """
        probe = ray.remote(num_cpus=0, max_retries=0)(_probe())
        asked = {
            node.id: probe.options(label_selector=_selector([node.id])).remote()
            for node in self.nodes()
            if node.id not in self._hardware and wanted(node)
        }
        causes = {}
        for node, reference in asked.items():
            try:
                version, hardware = ray.get(reference, timeout=_PROBE_SECONDS)
            except ray.exceptions.RayError as error:
                ray.cancel(reference, force=True)
                is_late = isinstance(error, ray.exceptions.GetTimeoutError)
                causes[node] = f"no answer in {_PROBE_SECONDS} s" if is_late else first_line(error)
                continue
            if version != burnish.__version__:
                raise Unsupported(
                    f"the node {node[:8]} has {f'Burnish {version}' if version else 'no Burnish'}, "
                    f"and this process {burnish.__version__}.\nInstall the same on every node."
                )
            self._hardware[node] = hardware
        return {node.id: causes[node.id] for node in self.nodes() if node.id in causes}

    def require_answers(self, wanted: Callable[[Node], bool]) -> None:
        """As `inspect`, but a silent node is an error."""
        if silent := self.inspect(wanted):
            node, cause = min(silent.items())
            raise RuntimeFailure(
                f"the node {node[:8]} is alive, but did not say which Burnish it has: {cause}.\n"
                "See the logs of Ray on that node, or stop it."
            )

    def place(self, kind: Kind) -> Placement | None:
        """A task asks for all of a node, so it can go only to inspected nodes of one size."""
        nodes = [node for node in self.nodes() if node.hardware and kind.has(node)]
        if not nodes:
            return None
        size = nodes[next(self._turns) % len(nodes)].size
        ids = frozenset(node.id for node in nodes if node.size == size)
        options = {"num_cpus": size[0], "num_gpus": size[1], "label_selector": _selector(ids)}
        return Placement(ids, options)
