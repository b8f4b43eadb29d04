"""Print the time and peak memory of building, fitting and predicting a table with three keys.

    python examples/benchmarks/keys.py 100000 1000000

The rows have 10 numbers and 5% labels. A user has 5 rows on average, products are heavy-tailed,
and 95% of the rows share one country. Each size runs in a process of its own.
"""

import sys

import numpy as np
import pandas as pd
from isolation import in_own_process, timed
from report import print_table
from sklearn.metrics import roc_auc_score

from sklearn_gsm import Graph, GSMGNNClassifier

NUMBERS = [f"x{place}" for place in range(10)]


def make_orders(n_rows):
    rng = np.random.default_rng(0)
    orders = pd.DataFrame(rng.normal(size=(n_rows, 10)), columns=NUMBERS)
    users, products = rng.integers(n_rows // 5, size=n_rows), rng.zipf(1.3, n_rows) % (n_rows // 50)
    risk = rng.normal(size=n_rows // 5)[users] + rng.normal(size=n_rows // 50)[products]
    orders["x0"] += risk
    orders["user"], orders["product"] = np.char.add("u", users.astype(str)), products
    orders["country"] = np.where(rng.random(n_rows) < 0.95, 0, rng.integers(1, 50, n_rows))
    return orders, risk + orders["x1"] * orders["x2"] > 0, rng.random(n_rows) < 0.05


def fit_and_predict(orders, y, known):
    graph = Graph.from_tables(orders, link_by=["user", "product", "country"], features=NUMBERS)
    return GSMGNNClassifier(random_state=0).fit(graph[known], y[known]).predict_proba(graph)


def measure(n_rows):
    orders, y, known = make_orders(n_rows)
    probabilities, cost = timed(fit_and_predict, orders, y, known)
    score = 100 * roc_auc_score(y[~known], probabilities[~known, 1])
    return {"seconds": cost["seconds"], "peak, GiB": cost["peak"] / 1024, "ROC AUC": score}


if __name__ == "__main__":
    sizes = list(map(int, sys.argv[1:]))
    table = pd.DataFrame([in_own_process(measure, size) for size in sizes], index=sizes)
    table["times the first"] = table.seconds / table.seconds.iloc[0]
    print_table("Rows with three keys", table.map("{:.1f}".format))
