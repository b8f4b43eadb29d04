"""Print accuracy, time and peak memory of this library beside its peers.

    python examples/benchmarks/run.py DATA_FOLDER --graphs cora photo --splits 2

Every fit runs in a process of its own, so that no cache is warm and its peak memory is its own.
With --device cuda the fits share one process, and the memory is the GPU's.
Times run from SciPy input to the probabilities of all nodes. Needs Linux or macOS.
"""

import argparse
import json
import sys
from functools import partial
from itertools import product

import torch
from isolation import in_own_process, timed
from models import MODELS
from report import print_report
from tasks import load_task

from sklearn_gsm import clear_cache

PAPER_GRAPHS = ["cora", "citeseer", "computers", "photo", "physics", "chameleon", "squirrel"]
WARMED_UP = set()


def measure(folder, graph, split, model, device="cpu"):
    task = load_task(folder, graph, split)
    task.device = device
    probabilities, cost = timed(MODELS[model], task)
    row = {"graph": graph, "split": split, "model": model} | cost
    row["score"] = task.score(probabilities, task.test)
    row["calibration"] = task.calibration_error(probabilities)
    if task.remote().sum() >= 30:
        row["remote"] = task.score(probabilities, task.remote())
    return row | task.notes


def measure_on_gpu(folder, graph, split, model, device):
    """After a first, untimed fit, since loading CUDA's kernels is no part of anyone's time."""
    if model not in WARMED_UP:
        measure(folder, graph, split, model, device)
        WARMED_UP.add(model)
    clear_cache()
    torch.cuda.reset_peak_memory_stats(device)
    before = torch.cuda.memory_allocated(device)
    row = measure(folder, graph, split, model, device)
    return row | {"memory": (torch.cuda.max_memory_allocated(device) - before) / 2**20}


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
    run = partial(in_own_process, measure) if options.device == "cpu" else measure_on_gpu
    for fit in product(options.graphs, range(options.splits), options.models):
        rows.append(run(options.folder, *fit, options.device))
        print(json.dumps(rows[-1]), file=sys.stderr)
        if options.log:
            with open(options.log, "a") as log:
                print(json.dumps(rows[-1]), file=log)
    print_report(rows)


if __name__ == "__main__":
    main()
