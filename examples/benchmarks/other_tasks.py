"""The other estimators beside their peers: python examples/benchmarks/other_tasks.py DATA_FOLDER"""

import argparse
from functools import partial
from itertools import pairwise
from pathlib import Path

import networkx
import numpy as np
import other_peers
import pandas as pd
import peers
from isolation import in_own_process, timed
from report import print_table
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold
from tasks import load_task

import sklearn_gsm
from sklearn_gsm import Graph, split_edges
from sklearn_gsm.datasets import load_npz, make_node_classification

SEEDS = range(5)
OURS = {"device": "cpu", "random_state": 0}


def embed(graph, seed):
    return sklearn_gsm.GraphEmbedding(device="cpu", random_state=seed).fit_transform(graph)


def link(graph, seed):
    return sklearn_gsm.LinkPredictor(device="cpu", random_state=seed).fit(graph)


def classify(train, y, test):
    return sklearn_gsm.GraphClassifier(**OURS).fit(train, y).predict(test)


def forecast(series, adjacency, split):
    model = sklearn_gsm.GraphForecaster(**OURS).fit(series[:split], adjacency=adjacency)
    return np.vstack([model.predict(series[:time]) for time in range(split, len(series))])


def rank(adjacency):
    return sklearn_gsm.pagerank(adjacency)


def networkx_rank(adjacency):
    graph = networkx.from_scipy_sparse_array(adjacency, create_using=networkx.DiGraph)
    return np.array(list(networkx.pagerank(graph, tol=1e-15, max_iter=1000).values()))


def embedding_accuracy(folder, name, method, seed):
    task = load_task(folder, name, seed)
    if method is peers.tuned_pyg:
        probabilities, cost = timed(method, task)
    else:
        vectors, cost = timed(method, Graph(task.X, task.adjacency), seed)
        model = LogisticRegression(max_iter=1000).fit(vectors[task.train], task.y[task.train])
        probabilities = task.all_classes(model.classes_, model.predict_proba(vectors))
    return cost | {"score": task.score(probabilities, task.test)}


def link_auc(folder, name, method, seed):
    data = load_npz(folder / f"{name}.npz")
    rest, pairs, y = split_edges(Graph(data.X, data.adjacency), random_state=seed)
    fitted, cost = timed(method, rest, seed)
    if method is link:
        scores = fitted.decision_function(pairs)
    else:
        scores = (fitted[pairs[:, 0]] * fitted[pairs[:, 1]]).sum(axis=1)
    return cost | {"score": roc_auc_score(y, scores)}


def stated_over_real_chance(folder, name, method, seed):
    """Of ten offers for every node, with a tenth of the edges hidden."""
    data = load_npz(folder / f"{name}.npz")
    rest, pairs, y = split_edges(Graph(data.X, data.adjacency), random_state=seed)
    offers, cost = timed(method(rest, seed).recommend, rest)
    hidden = set(map(frozenset, pairs[y == 1].tolist()))
    hits = [{a, b} in hidden for a, b in zip(offers.node, offers.candidate, strict=True)]
    return cost | {"score": offers.probability.mean() / np.mean(hits)}


def graph_accuracy(folder, name, method, fold):
    data = load_npz(path := folder / f"{name}.npz")
    ends, X = np.bincount(np.load(path)["graph_index"]).cumsum(), data.X.toarray()
    graphs = [Graph(X[a:b], data.adjacency[a:b, a:b]) for a, b in pairwise([0, *ends])]
    parts = list(StratifiedKFold(5, shuffle=True, random_state=0).split(graphs, data.y))[fold]
    train, test = ([graphs[row] for row in rows] for rows in parts)
    predicted, cost = timed(method, train, data.y[parts[0]], test)
    return cost | {"score": 100 * np.mean(predicted == data.y[parts[1]])}


def forecast_error(folder, name, method, seed):
    data = load_npz(folder / f"{name}.npz")
    series = data.X.toarray().T
    split = int(0.8 * len(series))
    predicted, cost = timed(method, series, data.adjacency, split)
    return cost | {"score": np.mean(np.square(predicted - series[split:]))}


def rank_error(folder, name, method, seed):
    adjacency = sparse.random_array((100_000, 100_000), density=1e-4, rng=seed, format="csr")
    ranks, cost = timed(method, adjacency)
    return cost | {"score": np.abs(ranks - networkx_rank(adjacency)).sum()}


def growth(method, size):
    """The cost on generated data with ``size`` nodes in all."""
    data = make_node_classification(size // 100 if method is forecast else size, random_state=0)
    if method is forecast:
        noise = np.random.default_rng(0).standard_normal((100, len(data.y)))
        return timed(method, noise.cumsum(axis=0), data.adjacency, 99)[1]
    if method is classify:
        small = (make_node_classification(25, random_state=seed) for seed in range(size // 25))
        graphs = [Graph(each.X, each.adjacency) for each in small]
        y = [graph.features[:, 0].mean() > 0 for graph in graphs]
        return timed(method, graphs, y, graphs)[1]
    return timed(method, Graph(data.X, data.adjacency), 0)[1]


CITATIONS, GAE = ["cora", "citeseer"], other_peers.gae_vectors
COMPARISONS = {
    "embedding": (embedding_accuracy, CITATIONS, [embed, peers.tuned_pyg, GAE], SEEDS),
    "links": (link_auc, CITATIONS, [link, other_peers.smoothed_tfidf, GAE], SEEDS),
    "offers": (
        stated_over_real_chance,
        [*CITATIONS, "computers", "blogcatalog", "squirrel", "tolokers"],
        [link],
        range(2, 5),
    ),
    "graphs": (
        graph_accuracy,
        ["mutag", "proteins"],
        [classify, other_peers.weisfeiler_lehman, other_peers.gin],
        SEEDS,
    ),
    "forecast": (
        forecast_error,
        ["chickenpox"],
        [forecast, other_peers.ridge_forecasts, other_peers.pyg_forecasts],
        [0],
    ),
    "pagerank": (rank_error, ["a million edges"], [rank, networkx_rank], [0]),
}


def compare(folder, measure, names, methods, seeds):
    rows = []
    for name in names:
        for method in methods:
            runs = pd.DataFrame(map(partial(in_own_process, measure, folder, name, method), seeds))
            figures = {"score": f"{runs.score.mean():.4g}", "spread": f"{runs.score.std():.2g}"}
            figures["seconds"] = f"{runs.seconds.median():.2f}"
            rows.append({"data": name, "method": method.__name__} | figures)
    return pd.DataFrame(rows).set_index("data")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    tasks = [*COMPARISONS, "growth"]
    parser.add_argument("--tasks", nargs="+", choices=tasks, default=tasks)
    options = parser.parse_args()
    for task in options.tasks:
        if task != "growth":
            print_table(task, compare(options.folder, *COMPARISONS[task]))
            continue
        for method in (embed, link, classify, forecast):
            for size in (25_000, 250_000):
                cost = in_own_process(growth, method, size)
                print(method.__name__, size, "{seconds:.1f} s, {memory:.0f} MiB".format(**cost))
