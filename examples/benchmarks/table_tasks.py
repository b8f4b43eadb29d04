"""One split of a table whose rows are linked, and how it is scored."""

import json
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import average_precision_score, r2_score, roc_auc_score

MIN_LABELS = 40


@dataclass
class TableTask:
    nodes: pd.DataFrame
    edges: pd.DataFrame | None
    features: list
    keys: dict  # the columns of each relation that links rows by a shared value
    edge_features: list
    directed: bool
    metric: str
    y: np.ndarray  # Classes are numbered from 0. Only the rows of train and test are meaningful.
    train: np.ndarray
    test: np.ndarray
    seed: int

    def score(self, predictions):
        """In percent. Classes are predicted as a column of scores for each one that trained."""
        truth = self.y[self.test]
        if self.metric == "accuracy":
            classes = np.unique(self.y[self.train])
            return 100 * np.mean(classes[predictions.argmax(axis=1)] == truth)
        if self.metric == "auc":
            return 100 * roc_auc_score(truth, predictions[:, 1])
        return 100 * (r2_score if self.metric == "r2" else average_precision_score)(
            truth, predictions
        )


def list_tasks(folder):
    """The entries of tasks.json by name."""
    return json.loads(Path(folder, "tasks.json").read_text())


def load_table_task(folder, name, label_share, seed):
    """A random share of the known rows trains, and the others are the test rows."""
    task = list_tasks(folder)[name]
    nodes_file, edges_file = (
        Path(folder, f"{task['table']}_{n}.csv.gz") for n in ("nodes", "edges")
    )
    nodes, edges = pd.read_csv(nodes_file), pd.read_csv(edges_file) if edges_file.exists() else None
    keys = task.get("link_by", {})
    keys = keys if isinstance(keys, dict) else {name: [name] for name in keys}
    targets = [task["target"]]
    if task["target"].endswith("*"):
        targets = [column for column in nodes if column.startswith(task["target"][:-1])]
    y = nodes[targets].to_numpy() if len(targets) > 1 else nodes[targets[0]].to_numpy()
    if task["metric"] in ("accuracy", "auc"):
        y = pd.factorize(y, sort=True)[0]
    known = np.flatnonzero(nodes[targets].notna().all(axis=1))
    size = max(int(label_share * len(known)), MIN_LABELS)
    train, test = np.split(np.random.default_rng(seed).permutation(known), [size])
    features = [
        column for column in nodes if column not in ("id", *targets, *chain(*keys.values()))
    ]
    options = task.get("edge_features", []), task.get("directed", False), task["metric"]
    return TableTask(nodes, edges, features, keys, *options, y, train, test, seed)
