"""Time every interface on generated graphs: python examples/benchmarks/interfaces.py 200 20000

The graphs have heavy-tailed degrees of mean 10, 5 classes and 5% labels. Each cell starts from an
empty cache.
"""

import argparse
import pickle
import sys
import time
from functools import partial

import numpy as np
import pandas as pd
import torch._dynamo  # noqa: F401  Torch's optimisers import it late, and imports are not timed.
from report import print_table
from scipy import sparse
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sklearn_gsm import Graph, GSMGNNClassifier, NodeTransformer, clear_cache
from sklearn_gsm.datasets import make_node_classification

BACKBONES = ["gcn", "sage", "gat", "ppr", "directed", "residual"]


def as_words(X, rng):
    """2,000 sparse columns: for each of 20 features, one of 50 words for its sign."""
    words = np.arange(20) * 100 + (X[:, :20] > 0) * 50 + rng.integers(50, size=(len(X), 20))
    parts = (np.ones(words.size), words.ravel(), np.arange(len(X) + 1) * 20)
    return sparse.csr_array(parts, shape=(len(X), 2000))


def as_frame(X, rng):
    frame = pd.DataFrame(X).add_prefix("x")
    return frame.assign(x0=frame.x0.where(frame.x0 < 2), city=rng.choice(list("abcdefgh"), len(X)))


def steps(n_nodes):
    """Pairs of a name and a function to time. A step may use what earlier steps have fitted."""
    rng = np.random.default_rng(1)
    data = make_node_classification(
        n_nodes, n_features=50, n_classes=5, degree_exponent=2.5, class_sep=2, random_state=1
    )
    A, mask, y = data.adjacency, data.label_mask, data.y[data.label_mask]
    make = partial(GSMGNNClassifier, random_state=0)
    graph, clf = Graph(data.X, A), make()
    new_nodes = data.X[:100], A[:100]
    grown = graph.add_nodes(*new_nodes)
    frame = as_frame(data.X, rng)
    nodes = frame.assign(id="n" + frame.index.astype(str))
    ends = sparse.triu(A).coords
    edges = pd.DataFrame({"a": nodes.id.array[ends[0]], "b": nodes.id.array[ends[1]]})
    names = {"id": "id", "endpoints": ("a", "b"), "features": list(frame)}

    yield "Graph(X, A)", lambda: Graph(data.X, A)
    yield "Graph.from_tables, text ids", lambda: Graph.from_tables(nodes, edges, **names)
    yield "graph[mask]", lambda: graph[mask]
    yield "add_nodes, 100", lambda: graph.add_nodes(*new_nodes)
    yield "fit", lambda: clf.fit(graph[mask], y)
    yield "predict, fitted graph", lambda: clf.predict(graph)
    yield "predict, grown graph", lambda: clf.predict(grown)
    yield "predict, 100 new nodes", lambda: clf.predict(grown[-100:])
    yield "embed", lambda: clf.embed(graph)
    yield "explain, one node", lambda: clf.explain(graph[[0]])
    yield "pickle and load", lambda: pickle.loads(pickle.dumps(clf))
    for name, other in [
        ("sparse", Graph(as_words(data.X, rng), A)),
        ("DataFrame", Graph(frame, A)),
        ("no features", Graph(None, A)),
        ("no edges", Graph(data.X)),
    ]:
        yield f"fit, {name}", partial(clf.fit, other[mask], y)
        yield f"predict, {name}", partial(clf.predict, other)
    yield "predict, no edges, 100 new rows", lambda: clf.predict(data.X[:100] + 0.1)
    for backbone in BACKBONES:
        yield f"fit, {backbone}", partial(make(backbone).fit, graph[mask], y)
    published = GSMGNNClassifier.paper(max_epochs=200, patience=None, random_state=0)
    yield "fit, published, 200 epochs", lambda: published.fit(graph[mask], y)
    pipeline = make_pipeline(NodeTransformer(StandardScaler()), make("ppr"))
    yield "fit, pipeline with ppr", lambda: pipeline.fit(graph[mask], y)
    search = GridSearchCV(make("ppr"), {"n_memories": [10, 30]}, cv=2)
    yield "search with ppr, 5 fits", lambda: search.fit(graph[mask], y)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--skip", nargs="+", default=[], help="steps whose names hold these words")
    parser.add_argument("sizes", nargs="+", type=int, help="numbers of nodes")
    seconds, options = {}, parser.parse_args()
    for n_nodes in options.sizes:
        for name, step in steps(n_nodes):
            if any(word in name for word in options.skip):
                continue
            clear_cache()
            start = time.perf_counter()
            step()
            seconds.setdefault(name, {})[f"{n_nodes:,}"] = f"{time.perf_counter() - start:.2f}"
            print(name, seconds[name], file=sys.stderr)
    print_table("Seconds, by number of nodes", pd.DataFrame(seconds).T.fillna(""))
