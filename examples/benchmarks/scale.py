"""Large graphs, few nodes, a hub, a search and the index: python examples/benchmarks/scale.py"""

import argparse
from functools import partial

import numpy as np
from isolation import in_own_process, timed
from run import measure
from scipy import sparse
from sklearn.model_selection import GridSearchCV
from tasks import generated_task

from sklearn_gsm import Graph, GSMGNNClassifier, cache_info, clear_cache
from sklearn_gsm.nn import cosine_neighbors


def whole_fit(n_nodes, model):
    row = measure(None, f"generated-{n_nodes}", 0, model)
    print(f"{model}, {n_nodes:,} nodes: {describe(row)}, accuracy {row['score']:.1f}", flush=True)
    return row["seconds"]


def describe(cost):
    return f"{cost['seconds']:.2f} s, {cost['peak'] / 1024:.2f} GiB at the peak"


def few_nodes(n_nodes):
    """On a grown graph, since the fitted nodes' probabilities are stored."""
    task = generated_task(n_nodes, 0)
    graph = Graph(task.X, task.adjacency)
    grown = graph.add_nodes(task.X[:100] + 0.1, task.adjacency[:100])
    for backbone in ("gcn", "auto"):
        clf = GSMGNNClassifier(backbone, device="cpu", random_state=0)
        fit = partial(clf.fit, label_mask=task.train, validation_mask=task.validation)
        steps = {
            "fit": partial(fit, graph, task.y),
            "all nodes": partial(clf.predict, grown),
            "100 nodes": partial(clf.predict, grown[-100:]),
            "explain": partial(clf.explain, grown[-1:]),
        }
        seconds = {name: clear_cache() or timed(step)[1]["seconds"] for name, step in steps.items()}
        times = ", ".join(f"{name} {value:.2f} s" for name, value in seconds.items())
        ratio = seconds["all nodes"] / seconds["100 nodes"]
        print(f"{backbone}, {n_nodes:,} nodes: {times}; 100 are {ratio:.1f} times as fast as all")


def star(name, n_leaves):
    leaves, size = np.arange(1, n_leaves + 1), n_leaves + 1
    edges = sparse.csr_array((np.ones(n_leaves), (0 * leaves, leaves)), shape=(size, size))
    X = np.random.default_rng(0).standard_normal((size, 32), dtype=np.float32)
    graph = Graph(X, edges + edges.T)
    make = GSMGNNClassifier.paper if name == "published" else GSMGNNClassifier
    clf = make(n_hops=2, max_epochs=200, device="cpu", random_state=0)
    _, cost = timed(lambda: clf.fit(graph[:2000], X[:2000, 0] > 0).predict(graph))
    print(f"{name}, a star with {n_leaves:,} leaves: {describe(cost)}")


def search(n_nodes):
    task = generated_task(n_nodes, 0)
    grid = {"n_memories": [5, 30], "n_neighbors": [20, 30], "backbone": ["gcn", "sage"]}
    tuner = GridSearchCV(GSMGNNClassifier.paper(max_epochs=50, device="cpu"), grid, cv=2)
    _, cost = timed(tuner.fit, Graph(task.X, task.adjacency)[task.train], task.y[task.train])
    info = cache_info()
    print(f"17 fits on {n_nodes:,} nodes: {describe(cost)}, cache {info.n_bytes / 2**20:.0f} MiB")
    print(f"  computed: {info.misses}\n  reused: {info.hits}")


def recall(n_nodes, n_directions):
    """Gaussian rows of 100 columns. The more directions they span, the harder the search."""
    rng = np.random.default_rng(0)
    points = rng.standard_normal((n_nodes, n_directions)) @ rng.standard_normal((n_directions, 100))
    points = points.astype(np.float32)
    found, cost = timed(partial(cosine_neighbors, points, 20, exact=False))
    true = cosine_neighbors(points, 20, np.arange(1000), exact=True)
    share = np.mean([np.isin(a, b).mean() for a, b in zip(found, true, strict=False)])
    print(f"index, {n_directions} directions: {cost['seconds']:.1f} s, recall at 20 {share:.2f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=100_000)
    n = parser.parse_args().nodes
    peer, ours, large = (
        in_own_process(whole_fit, *fit)
        for fit in [(n, "tuned-pyg"), (n, "default"), (10 * n, "default")]
    )
    print(f"{peer / ours:.1f} times as fast; ten times the nodes take {large / ours:.1f} as long")
    for step in [
        (few_nodes, n),
        (few_nodes, 10 * n),
        (star, "default", 2 * n),
        (star, "published", 2 * n),
        (search, n // 5),
        *((recall, n, n_directions) for n_directions in (10, 30, 100)),
    ]:
        in_own_process(*step)
