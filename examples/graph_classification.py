"""
Classify whole graphs
=====================

In half of these generated graphs, like nodes link to each other. Their mean features cannot tell.
"""

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score

from sklearn_gsm import Graph, GraphClassifier, datasets

y = np.arange(120) % 2
graphs = []
for seed, label in enumerate(y):
    data = datasets.make_node_classification(
        30, n_classes=3, mean_degree=3, homophily=[0.3, 0.7][label], random_state=seed
    )
    graphs.append(Graph(np.eye(3)[data.y], data.adjacency))

means = [graph.features.mean(axis=0) for graph in graphs]
for name, model, X in [
    ("mean features", LogisticRegression(), means),
    ("graphs", GraphClassifier(random_state=0), graphs),
]:
    print(f"Accuracy on the {name}: {cross_val_score(model, X, y, cv=3).mean():.3f}")
