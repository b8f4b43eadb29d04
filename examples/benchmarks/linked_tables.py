"""Print scores and times on real node and edge tables, beside boosting and a linear model.

    python examples/benchmarks/linked_tables.py TABLES_FOLDER --tasks "counties vote" --splits 1

Times run from the two DataFrames to the predictions for the test rows.
"""

import argparse
import json
import sys
import time
from functools import partial
from itertools import product

import pandas as pd
import table_peers
import torch._dynamo  # noqa: F401  Torch's optimisers import it late, and imports are not timed.
from report import print_table
from table_tasks import list_tasks, load_table_task

from sklearn_gsm import Graph, GSMGNNClassifier, GSMGNNRegressor, clear_cache


def default(task, **parameters):
    """The call that the manual teaches."""
    graph = Graph.from_tables(
        task.nodes,
        task.edges,
        id="id",
        endpoints=None if task.edges is None else ("source", "target"),
        features=task.features,
        directed=task.directed,
        link_by=task.keys,
        edge_features=task.edge_features,
    )
    kind = GSMGNNRegressor if task.metric == "r2" else GSMGNNClassifier
    model = kind(random_state=task.seed, **parameters).fit(graph[task.train], task.y[task.train])
    return getattr(model, "predict_proba", model.predict)(graph[task.test])


MODELS = {
    "default": default,
    "boosting": table_peers.boosting,
    "linear": table_peers.linear,
    "gcn": partial(default, backbone="gcn"),
    "gcn-no-memory": partial(default, backbone="gcn", n_memories=0),
}


def measure(folder, name, label_share, split, model):
    task = load_table_task(folder, name, label_share, split)
    clear_cache()
    start = time.perf_counter()
    predictions = MODELS[model](task)
    seconds = time.perf_counter() - start
    row = {"task": f"{name} ({task.metric})", "labels": label_share, "model": model}
    return row | {"score": task.score(predictions), "seconds": seconds}


def print_report(rows):
    for share, fits in pd.DataFrame(rows).groupby("labels", sort=False):
        cells = fits.groupby(["task", "model"], sort=False)
        score, seconds = cells.score.mean(), cells.seconds.median().map(", {:.1f} s".format)
        spread = (
            cells.score.std().map(" ± {:.1f}".format, na_action="ignore").astype(object).fillna("")
        )
        table = (score.map("{:.1f}".format) + spread + seconds).unstack()
        table = table.reindex(index=fits.task.unique(), columns=fits.model.unique())
        title = f"Score in % and seconds, with {share:.0%} of the labels."
        if table.shape[1] > 1:
            means = score.unstack()
            lead = means.pop(table.columns[0]) - means.max(axis=1)
            table["lead"] = lead.map("{:+.1f}".format)
            title += f" The first model leads the best other by a median of {lead.median():+.1f}."
        print_table(title, table)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", help="holds tasks.json and the tables that it names")
    parser.add_argument("--tasks", nargs="+", help="by default, all")
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS)[:3])
    parser.add_argument("--labels", nargs="+", type=float, default=[0.5, 0.05], help="as shares")
    parser.add_argument("--splits", type=int, default=3)
    options = parser.parse_args()
    tasks = options.tasks or list_tasks(options.folder)
    rows = []
    for fit in product(tasks, options.labels, range(options.splits), options.models):
        rows.append(measure(options.folder, *fit))
        print(json.dumps(rows[-1]), file=sys.stderr)
    print_report(rows)


if __name__ == "__main__":
    main()
