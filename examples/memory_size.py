"""
How large should the memory be?
===============================

Search the number of cells B, the number of cells k that a node reads, and the backbone. The data
is the 2016 vote of US counties, linked where they share a border (Jia and Benson 2020,
https://github.com/000Justin000/gnn-residual-correlation) ::

    python examples/memory_size.py counties_nodes.csv.gz counties_edges.csv.gz
"""

import argparse

import pandas as pd
from matplotlib import pyplot
from sklearn.model_selection import GridSearchCV, KFold

from sklearn_gsm import Graph, GSMGNNRegressor

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("nodes")
parser.add_argument("edges")
paths = parser.parse_args()

nodes, edges = pd.read_csv(paths.nodes), pd.read_csv(paths.edges)
features = nodes.columns.drop(["id", "vote"])
graph = Graph.from_tables(nodes, edges, id="id", endpoints=("source", "target"), features=features)
known = nodes["vote"].notna()

grid = {"n_memories": [0, 3, 30, 300], "n_neighbors": [5, 20], "backbone": ["gcn", "ppr"]}
search = GridSearchCV(
    GSMGNNRegressor(random_state=0), grid, cv=KFold(2, shuffle=True, random_state=0)
)
search.fit(graph[known], nodes["vote"][known])
print(search.best_params_)

results = pd.DataFrame(search.cv_results_["params"]).assign(
    r2=search.cv_results_["mean_test_score"]
)
scores = results.pivot(index="n_memories", columns=["backbone", "n_neighbors"], values="r2")
print(scores.round(3))

# %%
# Any memory reads the labels of a county's surroundings. More cells then add what similar counties
# elsewhere say.
_, panels = pyplot.subplots(1, 2, figsize=(9, 3.5), layout="constrained")
for ax, rows in zip(panels, [scores, scores.iloc[1:]], strict=True):
    rows.rename(index=str).plot(
        ax=ax, marker="o", xlabel="cells, B", ylabel="R²", legend=ax is panels[0]
    )
pyplot.show()
