"""
Link rows by their keys
=======================

Generated reviews have no edge table. They are related by their user, their device and their
product. Spammers write in rings that share devices, so a few labels reach many rows.
"""

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import TargetEncoder

from sklearn_gsm import Graph, GSMGNNClassifier

rng, n_reviews = np.random.default_rng(0), 3000
users = rng.integers(900, size=n_reviews)
households = users // 4
is_spammer = (rng.random(225) < 0.25)[households]
reviews = pd.DataFrame(
    {
        "user": [f"u{user}" for user in users],
        "device": [f"d{number}" for number in 3 * households + rng.integers(3, size=n_reviews)],
        "product": rng.integers(40, size=n_reviews),
        "stars": np.clip(np.round(rng.normal(3.5 + 0.7 * is_spammer, 1.2)), 1, 5),
    }
)
reviews.loc[rng.random(n_reviews) < 0.1, "device"] = None  # A gap links nothing.
spam = pd.Series(is_spammer ^ (rng.random(n_reviews) < 0.03))
today, tomorrow, keys = reviews[:2500], reviews[2500:], ["user", "device", "product"]

graph, known = Graph.from_tables(today, link_by=keys, features=["stars"]), today.index < 400
clf = GSMGNNClassifier(random_state=0).fit(graph[known], spam[:400])
print(clf.choices_.relations)
print(clf.columns_)

# %%
# Keys are matched by value, so tomorrow's table reads the labels of the users and devices that it
# shares with today's. The peer gets the mean label of each key.
chances = clf.predict_proba(Graph.from_tables(tomorrow, link_by=keys, features=["stars"]))

encoder = make_column_transformer((TargetEncoder(), keys), remainder="passthrough")
peer = make_pipeline(encoder, HistGradientBoostingClassifier(max_depth=3, learning_rate=0.05))
peer_chances = peer.fit(today[known], spam[:400]).predict_proba(tomorrow)
print(f"ROC AUC of boosting:   {roc_auc_score(spam[2500:], peer_chances[:, 1]):.3f}")
print(f"ROC AUC with the keys: {roc_auc_score(spam[2500:], chances[:, 1]):.3f}")
