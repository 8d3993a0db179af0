"""How soon DistilBERT has a verified winner, and what its package costs to load and serve."""

import argparse
import json
import subprocess
import time
from pathlib import Path

import numpy as np
from exports import GRAPH, SAMPLES, export, is_exported
from isolation import Worker
from jobs import BURNISH_COMMAND
from places import add_shared, add_work

MODEL = "distilbert_32"


def resident_megabytes(field: str) -> float:
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field)) / 1e3


def serve(package: Path, samples: Path) -> tuple[float, float]:
    """Seconds until the first answer, and the most memory that serving all samples adds."""
    import burnish

    with np.load(samples) as file:
        arrays = {name: file[name] for name in file.files if name != "labels"}
    count = len(next(iter(arrays.values())))
    feeds = [{name: array[i : i + 1] for name, array in arrays.items()} for i in range(count)]
    before, start = resident_megabytes("VmRSS"), time.perf_counter()
    loaded = burnish.load(package)
    loaded.run(feeds[0])
    seconds = time.perf_counter() - start
    for feed in feeds:
        loaded.run(feed)
    return seconds, resident_megabytes("VmHWM") - before


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_work(parser)
    add_shared(parser)
    arguments = parser.parse_args()
    folder = arguments.work / MODEL
    if not is_exported(MODEL, folder):
        export(MODEL, arguments.shared, folder)

    package = folder / "startup.burnish"
    options = ["--max-drop", "1%", "--threads", "2", "--time-limit", "60s", "--json", "--quiet"]
    command = [BURNISH_COMMAND, "optimize", folder / GRAPH, "--data", folder / SAMPLES, *options]
    start = time.perf_counter()
    job = subprocess.run([*command, "-o", package], check=True, stdout=subprocess.PIPE)
    seconds = time.perf_counter() - start
    report = json.loads(job.stdout)
    winner = report["candidates"][report["winner"]]
    print(f"After {seconds:.0f} s, the winner is '{winner['name']}' on {winner['runtime']}.")
    for _ in range(3):
        with Worker(folder / "startup.log") as worker:
            seconds, megabytes = worker.call(serve, package, folder / SAMPLES)
        print(f"It answers {seconds:.2f} s after the load begins, in {megabytes:.0f} MB at most.")


if __name__ == "__main__":
    main()
