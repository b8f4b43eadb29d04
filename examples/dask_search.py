"""
A search on a Dask cluster
==========================

Each worker needs this library, and receives the graph once::

    python examples/dask_search.py                        # starts two workers on this machine
    python examples/dask_search.py tcp://SCHEDULER:8786   # after dask scheduler and dask worker
"""

import argparse

import joblib
from distributed import Client, LocalCluster
from sklearn.model_selection import GridSearchCV

from sklearn_gsm import Graph, GSMGNNClassifier
from sklearn_gsm.datasets import make_node_classification

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scheduler", nargs="?", help="its address")
    # One task at a time in each process: fits in threads would share torch's random generator.
    cluster = parser.parse_args().scheduler or LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    )

    data = make_node_classification(2000, random_state=0)
    graph, mask = Graph(data.X, data.adjacency), data.label_mask
    grid = {"backbone": ["gcn", "ppr"], "n_memories": [10, 30]}
    search = GridSearchCV(GSMGNNClassifier(random_state=0), grid, cv=3, n_jobs=-1)
    with Client(cluster), joblib.parallel_config(backend="dask"):
        search.fit(graph[mask], data.y[mask])
    print(f"{search.best_params_}: accuracy {search.score(graph[~mask], data.y[~mask]):.1%}")
