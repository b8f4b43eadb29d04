"""
Node vectors for any model
==========================

Logistic regression on a generated graph's features, and on its embedding.
"""

from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from sklearn_gsm import Graph, GraphEmbedding, datasets

data = datasets.make_node_classification(2000, random_state=0)
graph, y, known = Graph(data.X, data.adjacency), data.y, data.label_mask

for name, model, X in [
    ("features", LogisticRegression(), data.X),
    ("embedding", make_pipeline(GraphEmbedding(random_state=0), LogisticRegression()), graph),
]:
    print(
        f"Accuracy on the {name}: {model.fit(X[known], y[known]).score(X[~known], y[~known]):.3f}"
    )
