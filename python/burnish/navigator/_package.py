"""Navigator's package: a result, with the source that can race again."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import replace

import burnish
from burnish._errors import InputError
from burnish.navigator._names import RUNNERS, SOURCES, check_device, member, usual_name
from burnish.navigator._runner import Choice, Runner, choices_of
from burnish.navigator._settings import Settings
from burnish.navigator._source import Source
from burnish.navigator.configuration import (
    MaxThroughputWithLatencyBudgetStrategy,
    MinLatencyStrategy,
    RuntimeSearchStrategy,
    SelectedRuntimeStrategy,
    TensorType,
)
from burnish.navigator.exceptions import ModelNavigatorRuntimeAnalyzerError


class Package:
    """What the optimize calls and `nav.package.load` return."""

    def __init__(
        self,
        source: Source,
        settings: Settings,
        result: burnish.Package | Callable[[], burnish.Package],
        lost_verify_func: bool = False,
    ) -> None:
        self._source = source
        self._settings = settings
        self._result = result
        self._lost_verify_func = lost_verify_func
        self._raced_alone: dict[str, burnish.Package] = {}

    @property
    def result(self) -> burnish.Package:
        """Burnish's package. A file that Navigator wrote is optimized when this is first read."""
        if not isinstance(self._result, burnish.Package):
            self._result = self._result()
        return self._result

    def get_runner(
        self,
        strategies: Sequence[RuntimeSearchStrategy] | RuntimeSearchStrategy | None = None,
        include_source: bool = True,
        return_type: TensorType = TensorType.NUMPY,
        device: object = None,
    ) -> Runner:
        """The runner of the first strategy that finds one; by default the fastest."""
        check_device("device", device)
        return_type = member(TensorType, "return_type", return_type)
        reasons = []
        for strategy in listed_strategies(strategies):
            found = self._find(strategy, include_source)
            if isinstance(found, Choice):
                return Runner(found, return_type)
            reasons.append(f"{strategy}: {found}")
        raise ModelNavigatorRuntimeAnalyzerError(
            f"no strategy found a runner; {'; '.join(reasons)}.\n"
            "Add MinLatencyStrategy() to the list, or print the package to see its candidates."
        )

    def _find(self, strategy: RuntimeSearchStrategy, include_source: bool) -> Choice | str:
        """A version, or why there is none."""
        if isinstance(strategy, SelectedRuntimeStrategy):
            if usual_name(strategy.model_key) in SOURCES and not include_source:
                return "include_source is false"
            return self._selected(usual_name(strategy.model_key), usual_name(strategy.runner_name))
        choices = choices_of(self.result)
        choices = [c for c in choices if include_source or c.model_key not in SOURCES]
        if not choices:
            return "only the source passed the accuracy check, and include_source is false"
        if isinstance(strategy, MaxThroughputWithLatencyBudgetStrategy):
            time = choices[0].row["milliseconds"]
            if time is None or time > strategy.latency_budget:
                return "nothing was timed" if time is None else f"the fastest takes {time:.3g} ms"
        return choices[0]

    def _selected(self, model_key: str, runner_name: str) -> Choice | str:
        for runtime in self._source.runtimes:
            kind, name = RUNNERS[runtime]
            # A key may go on, as in "torchscript-trace".
            keys = (model_key, model_key.removesuffix("-script").removesuffix("-trace"))
            if name == runner_name and kind.value in keys:
                return self._on(runtime)
        pairs = (f"{RUNNERS[r][0].value}/{RUNNERS[r][1]}" for r in self._source.runtimes)
        return f"this package can run as {', '.join(pairs)}"

    def _on(self, runtime: str) -> Choice | str:
        """Only winners have passed the whole gate, so a runtime that lost races again, alone."""
        for choice in choices_of(self.result):
            if choice.row["runtime"] == runtime:
                return choice
        if self._lost_verify_func:
            return "verify_func has not seen it; give that function to nav.package.optimize"
        if runtime not in self._raced_alone:
            extra = self._settings.extra | {"runtimes": runtime}
            self._raced_alone[runtime] = self._source.optimize(replace(self._settings, extra=extra))
        package = self._raced_alone[runtime]
        if (winner := choices_of(package)[0]).row["runtime"] == runtime:
            return winner
        reasons = [r["reason"] for r in package.report["candidates"] if r["runtime"] == runtime]
        return f"it did not pass the accuracy check ({next(iter(reasons), 'there is no export')})"

    def __str__(self) -> str:
        return str(self.result)

    def _repr_html_(self) -> str | None:
        # Displaying a package must not start the search that `result` may need.
        return self._result._repr_html_() if isinstance(self._result, burnish.Package) else None


def listed_strategies(
    strategies: Sequence[RuntimeSearchStrategy] | RuntimeSearchStrategy | None,
) -> Sequence[RuntimeSearchStrategy]:
    listed = strategies if isinstance(strategies, Sequence) else strategies and [strategies]
    for strategy in listed or ():
        if not isinstance(strategy, RuntimeSearchStrategy):
            raise InputError(
                f"strategies has {strategy!r}, which is no strategy.\n"
                "Give a list such as [nav.MinLatencyStrategy()]."
            )
    return listed or [MinLatencyStrategy()]


def optimized(source: Source, settings: Settings) -> Package:
    result = source.optimize(settings)
    # Navigator logs its results, so scripts do not print them.
    print(result, file=sys.stderr)
    return Package(source, settings, result)
