"""Print accuracy, time and peak memory of this library beside its peers.

    python examples/benchmarks/run.py DATA_FOLDER --graphs cora photo --splits 2

Every fit runs in a process of its own, so that no cache is warm and its peak memory is its own.
Times run from SciPy input to the probabilities of all nodes. Needs Linux or macOS.
"""

import argparse
import json
import sys
from itertools import product

import torch
from isolation import in_own_process, timed
from models import MODELS
from report import print_report
from tasks import load_task

PAPER_GRAPHS = ["cora", "citeseer", "computers", "photo", "physics", "chameleon", "squirrel"]


def measure(folder, graph, split, model, device="cpu"):
    task = load_task(folder, graph, split)
    task.device = torch.zeros(
        1, device=device
    ).device  # Starting a GPU is no part of anyone's time.
    probabilities, cost = timed(MODELS[model], task)
    row = {"graph": graph, "split": split, "model": model} | cost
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
    parser.add_argument("--device", default="cpu", help="for the networks, such as cuda")
    parser.add_argument("--log", help="also append each fit to this file, for report.py")
    options = parser.parse_args()

    rows = []
    for fit in product(options.graphs, range(options.splits), options.models):
        rows.append(in_own_process(measure, options.folder, *fit, options.device))
        print(json.dumps(rows[-1]), file=sys.stderr)
        if options.log:
            with open(options.log, "a") as log:
                print(json.dumps(rows[-1]), file=log)
    print_report(rows)


if __name__ == "__main__":
    main()
