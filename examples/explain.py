"""
Explain a prediction
====================

Which accounts will leave? The data is generated: two of its columns matter, and accounts mostly
link to others that do as they do.
"""

import numpy as np
import pandas as pd
from matplotlib import pyplot

from sklearn_gsm import Graph, GSMGNNClassifier, datasets, inspection

data = datasets.make_node_classification(
    1500, n_features=5, n_classes=3, mean_degree=5, class_sep=0, label_rate=0.1, random_state=0
)
y = np.array(["stays", "leaves", "upgrades"])[data.y]
accounts = pd.DataFrame(data.X, columns=["complaints", "usage", "age", "invoices", "seats"])
accounts["complaints"] += 1.5 * (y == "leaves")
accounts["usage"] += 1.5 * (y == "upgrades")
graph = Graph(accounts, data.adjacency, ids=[f"A{row:04}" for row in range(len(y))])
known = data.label_mask
clf = GSMGNNClassifier(random_state=0).fit(graph[known], y[known])

# %%
# One account that is predicted to leave.
leavers = graph[~known & (clf.predict(graph) == "leaves")]
print(clf.explain(leavers[[1]]))
inspection.ExplanationDisplay.from_estimator(clf, leavers[[1]], max_bars=6)

# %%
# The groups that the memory holds.
inspection.MemoryDisplay.from_estimator(clf)

# %%
# The columns that matter over all accounts.
importance = inspection.permutation_importance(clf, graph[~known], y[~known], random_state=0)
print(importance.importances_mean.round(3))

# %%
# How the leading network trained.
inspection.TrainingCurveDisplay.from_estimator(clf)

# %%
# Where the model is right, with and without the memory.
inspection.ReachDisplay.from_estimator(clf, graph[known], y[known], graph[~known], y[~known])
pyplot.show()
