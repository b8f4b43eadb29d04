"""
From two CSV files to predictions by id
=======================================

Which Twitch channels stream mature content? The data is from Rozemberczki et al.,
https://github.com/benedekrozemberczki/MUSAE ::

    python examples/twitch.py twitch_en_nodes.csv twitch_en_edges.csv
"""

import argparse

import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split

from sklearn_gsm import Graph, GSMGNNClassifier

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("nodes")
parser.add_argument("edges")
paths = parser.parse_args()

nodes, edges = pd.read_csv(paths.nodes), pd.read_csv(paths.edges)
features = ["days", "views", "partner"]
graph = Graph.from_tables(nodes, edges, id="new_id", endpoints=("from", "to"), features=features)
print(graph)

channels = nodes.set_index("new_id").loc[graph.ids].sort_index()
known, unknown = train_test_split(channels, train_size=0.2, random_state=0)

clf = GSMGNNClassifier(random_state=0).fit(graph.loc[known.index], known["mature"])
chances = pd.Series(clf.predict_proba(graph.loc[unknown.index])[:, 1], index=unknown.index)
print(f"\nLikeliest to be mature:\n{chances.nlargest(3).round(2).to_string()}\n")

baseline = HistGradientBoostingClassifier(max_depth=2, learning_rate=0.05, random_state=0)
without_graph = baseline.fit(known[features], known["mature"]).predict_proba(unknown[features])
print(f"ROC AUC without the graph: {roc_auc_score(unknown['mature'], without_graph[:, 1]):.3f}")
print(f"ROC AUC with the graph:    {roc_auc_score(unknown['mature'], chances):.3f}")
