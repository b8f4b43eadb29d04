"""
A search over a pipeline
========================

Search B, k and the backbone, then predict the unlabelled nodes::

    python examples/grid_search.py cora.npz
"""

import argparse

import numpy as np
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler

from sklearn_gsm import Graph, GSMGNNClassifier, NodeTransformer
from sklearn_gsm.datasets import load_npz

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("path", help="a .npz graph with labels and stored splits")
data = load_npz(parser.parse_args().path)
graph, y = Graph(data.X, data.adjacency), data.y
labelled = data.train_masks[0] | data.val_masks[0]

search = GridSearchCV(
    make_pipeline(
        NodeTransformer(MaxAbsScaler()), GSMGNNClassifier(max_epochs=100, random_state=0)
    ),
    {
        "gsmgnnclassifier__n_memories": [10, 30],  # the paper's B
        "gsmgnnclassifier__n_neighbors": [20, 30],  # the paper's k
        "gsmgnnclassifier__backbone": ["gcn", "sage", "gat"],
    },
    scoring="f1_macro",
    cv=3,
    n_jobs=-1,
)
# The search sees every node and edge, but only these labels.
search.fit(graph[labelled], y[labelled])
predicted = search.predict(graph[~labelled])

print(f"best of {len(search.cv_results_['params'])}: {search.best_params_}")
print(f"accuracy on {len(predicted)} unlabelled nodes: {np.mean(predicted == y[~labelled]):.1%}")
