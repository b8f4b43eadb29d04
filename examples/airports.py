"""
A graph without features
========================

How busy is an airport, judged by its routes alone? The data is from Ribeiro et al. 2017,
https://github.com/leoribeiro/struc2vec ::

    python examples/airports.py usa_airports_labels.txt usa_airports_edges.txt
"""

import argparse

import pandas as pd
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import train_test_split

from sklearn_gsm import Graph, GSMGNNClassifier

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("labels")
parser.add_argument("edges")
paths = parser.parse_args()

airports = pd.read_csv(paths.labels, sep=" ")
routes = pd.read_csv(paths.edges, sep=" ", names=["from", "to"])
graph = Graph.from_tables(airports, routes, id="node", endpoints=("from", "to"), features=None)
print(graph)

airports["routes"] = graph.adjacency.sum(axis=1)
known, unknown = train_test_split(airports.set_index("node"), train_size=0.2, random_state=0)

clf = GSMGNNClassifier(random_state=0).fit(graph.loc[known.index], known["label"])
predicted = pd.Series(clf.predict(graph.loc[unknown.index]), index=unknown.index)
print(f"\nActivity quartile by airport:\n{predicted.head(3).to_string()}\n")

for name, baseline in [
    ("without the graph", DummyClassifier()),
    ("from the number of routes", RandomForestClassifier(min_samples_leaf=10, random_state=0)),
]:
    baseline.fit(known[["routes"]], known["label"])
    print(f"Accuracy {name}: {baseline.score(unknown[['routes']], unknown['label']):.3f}")
print(f"Accuracy with the graph: {(predicted == unknown['label']).mean():.3f}")
