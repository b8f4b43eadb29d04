"""
Predict a number
================

Generated houses lie in a town, and each is linked to the eight nearest. A price depends on the
house's size and on its district, which no column names. A tenth of the prices are known.
"""

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.neighbors import kneighbors_graph

from sklearn_gsm import Graph, GSMGNNRegressor

rng = np.random.default_rng(0)
places = rng.random((2000, 2))
appeal = np.sin(7 * places[:, 0]) * np.cos(5 * places[:, 1])
houses = pd.DataFrame(
    {"size": rng.normal(100, 20, 2000), "garden": rng.normal(200 + 60 * appeal, 80)}
)
price = 2000 * houses["size"] + 100_000 * appeal + rng.normal(0, 10_000, 2000)
price.name = "price"

nearest = kneighbors_graph(places, 8)
graph, known = Graph(houses, nearest.maximum(nearest.T)), rng.random(2000) < 0.1
model = GSMGNNRegressor(random_state=0).fit(graph[known], price[known])

boosting = HistGradientBoostingRegressor(max_depth=2).fit(houses[known], price[known])
print(f"R² of boosting on the columns: {boosting.score(houses[~known], price[~known]):.3f}")
print(f"R² with the graph:             {model.score(graph[~known], price[~known]):.3f}")

# %%
# An explanation is in the unit of the price.
print(model.explain(graph[~known][[0]]))
