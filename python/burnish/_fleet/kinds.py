"""The kinds of node in a cluster."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from burnish._errors import InputError

EACH = "each"
Labels: TypeAlias = Mapping[str, str]
_GPU_LABEL = "ray.io/accelerator-type"


@dataclass(frozen=True)
class Node:
    id: str
    labels: Labels
    size: tuple[float, float]
    """Its processors and GPUs, as Ray counts them."""
    hardware: str = ""

    @property
    def own_labels(self) -> Labels:
        """Without those that Ray gives every node."""
        own = self.labels.items()
        return {k: v for k, v in sorted(own) if not k.startswith("ray.io/") or k == _GPU_LABEL}


@dataclass(frozen=True)
class Kind:
    labels: Labels
    name: str
    """In the package. Without one, a machine is known by its hardware."""
    like: Node | None = None
    """A node whose hardware and size it must have."""

    def has(self, node: Node) -> bool:
        if self.like:
            return _traits(node) == _traits(self.like)
        return self.labels.items() <= node.labels.items()

    def __str__(self) -> str:
        return self.name or ("one kind of node" if self.like else "any node")


def _traits(node: Node) -> tuple[object, ...]:
    return text_of(node.own_labels), node.hardware, node.size


def text_of(labels: Labels) -> str:
    return ",".join(f"{key}={value}" for key, value in labels.items())


def _labels_of(given: object) -> Labels:
    if isinstance(given, str):
        pairs = [part.partition("=") for part in given.split(",")]
        if all(key.strip() and equals for key, equals, _ in pairs):
            return {key.strip(): value.strip() for key, _, value in pairs}
    elif isinstance(given, Mapping) and given:
        return {str(key): str(value) for key, value in given.items()}
    raise InputError(
        f"{given!r} is no kind of node.\nGive its labels, as in cpu=avx512,zone=a, or 'each'."
    )


def wanted_kinds(nodes: str | Labels | Sequence[str | Labels] | None) -> list[Kind] | None:
    """None stands for each kind that the cluster has."""
    listed = [nodes] if isinstance(nodes, str | Mapping) else list(nodes or [])
    if listed == [EACH]:
        return None
    by_name = {text_of(labels): labels for labels in map(_labels_of, listed)}
    return [Kind(labels, name) for name, labels in by_name.items()] or [Kind({}, "")]


def kinds_among(nodes: Sequence[Node]) -> list[Kind]:
    firsts = list({_traits(node): node for node in nodes}.values())
    names = [text_of(node.own_labels) for node in firsts]
    kinds = []
    for place, (node, name) in enumerate(zip(firsts, names, strict=True)):
        number = f"#{names[: place + 1].count(name)}" if name and names.count(name) > 1 else ""
        kinds.append(Kind(node.own_labels, name + number, node))
    return kinds


def require_kind(kind: Kind, nodes: Sequence[Node]) -> None:
    if any(map(kind.has, nodes)):
        return
    if not nodes:
        raise InputError("the cluster has no node with a processor for tasks.\nStart a worker.")
    known = sorted({text_of(node.own_labels) or "no labels" for node in nodes})
    raise InputError(
        f"the cluster has no node with {kind}; its nodes have: {'; '.join(known)}.\n"
        f"Choose one of those, or start one with `ray start --labels {text_of(kind.labels)}`."
    )
