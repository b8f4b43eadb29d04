"""
Predict links
=============

Hide a tenth of a generated graph's edges, find them again, and recommend new ones.
"""

from sklearn.metrics import roc_auc_score
from sklearn.metrics.pairwise import paired_cosine_distances

from sklearn_gsm import Graph, LinkPredictor, datasets, split_edges

data = datasets.make_node_classification(
    2000, n_classes=20, homophily=0.9, degree_exponent=2.5, class_sep=3, random_state=0
)
rest, pairs, linked = split_edges(Graph(data.X, data.adjacency), 0.1, random_state=0)
model = LinkPredictor(random_state=0).fit(rest)

similarity = -paired_cosine_distances(data.X[pairs[:, 0]], data.X[pairs[:, 1]])
print(f"ROC AUC of similar features: {roc_auc_score(linked, similarity):.3f}")
print(f"ROC AUC of the predictor:    {model.score(pairs, linked):.3f}")
print(model.recommend([0, 1], k=3))
