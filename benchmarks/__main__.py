"""Run a suite. Its table goes to standard output, and to WORK/results/SUITE_COMMIT.json."""

import os

# Set before any library loads, and inherited by every process started from here.
os.environ.update(
    ORT_DISABLE_TELEMETRY="1",
    HF_HUB_DISABLE_TELEMETRY="1",
    NO_GCE_CHECK="true",
    TPU_SKIP_MDS_QUERY="1",
    JAX_PLATFORMS="cpu",
    DISABLE_SAFETENSORS_CONVERSION="1",
)

import argparse
import sys
from dataclasses import fields

from benchmarks.harness.comparison import Comparison
from benchmarks.harness.isolation import StepFailed
from benchmarks.harness.machine import check_installation, describe_machine
from benchmarks.harness.options import Options
from benchmarks.harness.output import Cells, commit, print_table, say, write_results
from benchmarks.page import results
from benchmarks.page.write import write_page
from benchmarks.suites.table import SUITES


def parse_options() -> Options:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    commands = parser.add_subparsers(dest="suite", metavar="SUITE", required=True)
    flags = {f"--{each.name.replace('_', '-')}": each.metadata for each in fields(Options)}
    for name, suite in SUITES.items():
        about = suite.module.__doc__ or ""
        command = commands.add_parser(name, help=about.splitlines()[0], description=about)
        models = list(suite.module.MODELS)
        chosen = "of %(choices)s (default: %(default)s)"
        command.add_argument("--models", nargs="+", choices=models, metavar="NAME", help=chosen)
        for flag in ("--work", "--shared", *suite.flags.split()):
            command.add_argument(flag, **flags[flag])
        command.set_defaults(**vars(Options(name, models)) | suite.defaults)
    return Options(**vars(parser.parse_args()))


def publish(comparisons: list[Comparison], options: Options, model: str) -> None:
    run = {"suite": options.suite, "name": model, "commit": commit(), "budget": options.max_drop}
    results.publish(comparisons, describe_machine(), run)
    write_page()


def main() -> int:
    options = parse_options()
    suite = SUITES[options.suite]
    try:
        check_installation(*suite.needs.split())
    except StepFailed as obstacle:
        say(f"error: {obstacle}")
        return 2

    rows: list[Cells] = []
    failures = {}
    for model in options.models:
        say(model)
        comparisons = []
        try:
            # One at a time, so that the rows before a failure are kept.
            for row in suite.module.measure(model, options):
                if isinstance(row, Comparison):
                    comparisons.append(row)
                else:
                    rows.append({"Model": model} | row)
            if options.publish:
                publish(comparisons, options, model)
        except StepFailed as failure:
            failures[model] = str(failure)
            say(f"error: {model}: {failure}")
    print_table(options.suite, rows, [f"Commit {commit()}.", str(describe_machine())])
    if rows:
        file = options.folder("results") / f"{options.suite}_{commit()}.json"
        write_results(file, options, rows=rows, failures=failures)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
