"""
Learn from a dated log of payments
==================================

There is no node table, only generated payments between accounts. Mules receive somewhat larger
transfers, mostly from other mules; their card payments look like anyone's. The model is fitted on
the first half of the year, and tested on accounts that open later. No later payment or label takes
part in the fit.
"""

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import roc_auc_score

from sklearn_gsm import Graph, GSMGNNClassifier

rng, n_accounts, n_payments = np.random.default_rng(0), 1500, 12_000
opened, is_mule = np.sort(rng.uniform(-100, 300, n_accounts)), rng.random(n_accounts) < 0.2
payers, payees = rng.integers(n_accounts, size=(2, n_payments))
is_transfer = rng.random(n_payments) < 0.4
is_laundered = is_transfer & is_mule[payees] & (rng.random(n_payments) < 0.6)
payers[is_laundered] = rng.choice(np.flatnonzero(is_mule), is_laundered.sum())
days = np.maximum(opened[payers], opened[payees]).clip(0) + rng.uniform(0, 60, n_payments)
payments = pd.DataFrame(
    {
        "payer": payers,
        "payee": payees,
        "time": pd.Timestamp("2024-01-01") + pd.to_timedelta(days, "D"),
        "channel": np.where(is_transfer, "transfer", "card"),
        "amount": rng.lognormal(4 + 0.5 * is_laundered, 1).round(2),
    }
)
labels = pd.Series(is_mule)  # by account

is_early = payments["time"] < "2024-07-01"
graph = Graph.from_tables(
    None,
    payments[is_early],
    endpoints=("payer", "payee"),
    features=None,
    directed=True,
    edge_type="channel",
    edge_features=["amount", "time"],
)
known = graph[rng.random(len(graph)) < 0.15]
clf = GSMGNNClassifier(random_state=0).fit(known, labels[known.ids])
print(graph)
print(clf.choices_.relations)
print(clf.choices_.edge_columns)

# %%
# Later payments bring new accounts, which follow the earlier ones in the grown graph. The peer gets
# the count and the mean amount of each account's payments, by direction and channel.
later = graph.add_nodes(edges=payments[~is_early])[len(graph) :]


def summarize(log, ids):
    by_end = [log.groupby([end, "channel"])["amount"] for end in ("payer", "payee")]
    return np.hstack([each.agg(["size", "mean"]).unstack().reindex(ids) for each in by_end])


peer = HistGradientBoostingClassifier(max_depth=3, learning_rate=0.05)
peer.fit(summarize(payments[is_early], known.ids), labels[known.ids])
peer_chances, truth = peer.predict_proba(summarize(payments, later.ids)), labels[later.ids]
print(f"ROC AUC of boosting:    {roc_auc_score(truth, peer_chances[:, 1]):.3f}")
print(f"ROC AUC with the graph: {roc_auc_score(truth, clf.predict_proba(later)[:, 1]):.3f}")
