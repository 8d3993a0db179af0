"""Optimize each small model that holds a trap, and count the faster int8 winners."""

import os

os.environ.update(ORT_DISABLE_TELEMETRY="1")

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

from places import add_shared

import burnish


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_shared(parser)
    maker = parser.parse_args().shared / "cases" / "make_cases.py"
    if not maker.exists():
        parser.error(f"{maker} does not exist. Name its folder with --shared.")

    print("| Model | Winner | Speed-up | Error | In integer kernels |\n|---|---|---|---|---|")
    wins = []
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([sys.executable, maker, folder], check=True)
        for case in sorted(Path(folder).iterdir()):
            report = burnish.optimize(
                case / "model.onnx", case / "samples.npz", metric="error", max_drop=0.1
            ).report
            winner = report["candidates"][report["winner"]]
            share = winner["integer_share"] or 0
            wins.append(share > 0)
            error = f"{winner['drop']['value']:.1%}" if winner["drop"] else "lossless"
            print(
                f"| `{case.name}` | {winner['name']} on {winner['runtime']}"
                f" | {winner['speedup']['value']:.2f}x | {error} | {share:.0%} |",
                flush=True,
            )
    print(f"\n{sum(wins)} of {len(wins)} have a faster int8 winner.")


if __name__ == "__main__":
    main()
