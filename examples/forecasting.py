"""
Forecast on a graph
===================

A generated quantity flows around a ring of 30 nodes, so each node's future lies in its neighbour.
"""

import numpy as np

from sklearn_gsm import GraphForecaster

ring = np.roll(np.eye(30), 1, axis=1)
series = np.random.default_rng(0).standard_normal((300, 30))
for time in range(1, 300):
    series[time] += 0.3 * series[time - 1] + 0.6 * ring @ series[time - 1]

for name, adjacency in [("without", None), ("with", ring)]:
    model = GraphForecaster(random_state=0).fit(series[:240], adjacency=adjacency)
    forecasts = np.vstack([model.predict(series[:time]) for time in range(240, 300)])
    print(f"Squared error {name} the graph: {np.mean((forecasts - series[240:]) ** 2):.3f}")
