"""Burnish beside its fastest rival on one case: a line of the published table."""

import statistics
from collections.abc import Mapping
from dataclasses import dataclass

from benchmarks.harness.timing import Interval, paired_ratio

BURNISH = "Burnish"


@dataclass(frozen=True)
class Comparison:
    model: str
    call: str
    milliseconds: float
    rival: str
    lead: Interval
    measure: str
    loss: float | None
    """From the source, in points."""
    rival_loss: float | None
    """None if the rival is the source."""


def against_the_fastest(
    hub_name: str,
    call: str,
    seconds: Mapping[str, list[float]],
    measure: str,
    losses: Mapping[str, float],
) -> Comparison:
    """`seconds` has the rounds of Burnish and of its rivals. `losses` are shares, by contender."""
    ours = seconds[BURNISH]
    leads = {name: paired_ratio(own, ours) for name, own in seconds.items() if name != BURNISH}
    rival = min(leads, key=lambda name: leads[name].value)
    loss, rival_loss = (100 * losses[name] if name in losses else None for name in (BURNISH, rival))
    model, milliseconds = hub_name.rpartition("/")[2], 1e3 * statistics.median(ours)
    return Comparison(model, call, milliseconds, rival, leads[rival], measure, loss, rival_loss)
