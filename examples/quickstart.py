"""
Quick start
===========

GSMGNNClassifier beside a scikit-learn model that ignores the graph::

    python quickstart.py            # handwritten digits, linked by similarity; no download
    python quickstart.py cora.npz   # a graph in the gnn-benchmark layout
"""

import argparse
import time

import numpy as np
from sklearn.datasets import load_digits
from sklearn.ensemble import RandomForestClassifier

from sklearn_gsm import Graph, GSMGNNClassifier
from sklearn_gsm.datasets import load_npz

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("path", nargs="?", help="a .npz graph with labels")
path = parser.parse_args().path

if path is None:
    X, y = load_digits(return_X_y=True)
    graph = Graph(X)  # Without edges, similar rows are linked.
else:
    try:
        data = load_npz(path)
    except (OSError, ValueError) as error:
        parser.error(str(error))
    if data.y is None:
        parser.error(f"{path} has no 'labels' array to learn from.")
    X, y, graph = data.X, data.y, Graph(data.X, data.adjacency)

# Keep one label in twenty, and test on the rest.
labelled = np.random.default_rng(0).permutation(len(y)) < max(len(y) // 20, min(len(y) // 2, 20))
print(f"{graph}\n{labelled.sum()} labels; accuracy on the other {np.sum(~labelled)} nodes:")

for model, rows in [
    (RandomForestClassifier(random_state=0), X),
    (GSMGNNClassifier(random_state=0), graph),
]:
    start = time.perf_counter()
    accuracy = model.fit(rows[labelled], y[labelled]).score(rows[~labelled], y[~labelled])
    print(f"  {type(model).__name__:24} {accuracy:.1%}  ({time.perf_counter() - start:.1f} s)")
