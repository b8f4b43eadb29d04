"""Print accuracy, time and peak memory of this library beside its peers.

    python examples/benchmarks/run.py DATA_FOLDER --graphs cora photo --splits 2

Every fit runs in a process of its own, so that no cache is warm and its peak memory is its own.
Times run from SciPy input to the probabilities of all nodes. Needs Linux or macOS.
"""

import argparse
import json
import multiprocessing
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from itertools import product

from models import MODELS
from report import print_report
from tasks import load_task

PAPER_GRAPHS = ["cora", "citeseer", "computers", "photo", "physics", "chameleon", "squirrel"]
MEBIBYTE = 2**20 if sys.platform == "darwin" else 2**10  # in the units of ru_maxrss


def peak_mebibytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / MEBIBYTE


def measure(folder, graph, split, model):
    task = load_task(folder, graph, split)
    before, start = peak_mebibytes(), time.perf_counter()
    probabilities = MODELS[model](task)
    seconds, memory = time.perf_counter() - start, peak_mebibytes() - before
    row = {"graph": graph, "split": split, "model": model, "seconds": seconds, "memory": memory}
    row["score"] = task.score(probabilities, task.test)
    row["calibration"] = task.calibration_error(probabilities)
    if task.remote().sum() >= 30:
        row["remote"] = task.score(probabilities, task.remote())
    return row | task.notes


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", help="holds GRAPH.npz files with stored splits")
    parser.add_argument("--graphs", nargs="+", default=PAPER_GRAPHS, help="or generated-N")
    parser.add_argument(
        "--models",
        nargs="+",
        choices=MODELS,
        default=["tuned-pyg", "usual-pyg", "paper", "default"],
    )
    parser.add_argument("--splits", type=int, default=1, help="use the first SPLITS splits")
    parser.add_argument("--log", help="also append each fit to this file, for report.py")
    options = parser.parse_args()

    context = multiprocessing.get_context("forkserver")
    # Imports are no part of anyone's time, nor is the one that torch's optimisers make late.
    context.set_forkserver_preload(["__main__", "torch._dynamo"])
    rows = []
    for fit in product(options.graphs, range(options.splits), options.models):
        with ProcessPoolExecutor(1, mp_context=context) as process:
            rows.append(process.submit(measure, options.folder, *fit).result())
        print(json.dumps(rows[-1]), file=sys.stderr)
        if options.log:
            with open(options.log, "a") as log:
                print(json.dumps(rows[-1]), file=log)
    print_report(rows)


if __name__ == "__main__":
    main()
