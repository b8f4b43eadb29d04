import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from numpy.testing import assert_allclose
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sklearn_gsm import Graph, NodeTransformer
from sklearn_gsm.inspection import (
    ExplanationDisplay,
    MemoryDisplay,
    ReachDisplay,
    TrainingCurveDisplay,
)

NO_FORMULA = r"$\oops{$"


@pytest.fixture
def graph(data):
    frame = pd.DataFrame(data.X).add_prefix(NO_FORMULA)
    return Graph(frame, data.adjacency, ids=[f"{NO_FORMULA}{row}" for row in range(150)])


@pytest.fixture(params=["votes", "summary"])
def search(request, quick, data, graph):
    clf = quick(memory_paths=request.param, n_hops=2)
    model = make_pipeline(NodeTransformer(StandardScaler()), clf)
    y = np.array([f"{NO_FORMULA}{label}" for label in data.y])
    return GridSearchCV(model, {"gsmgnnclassifier__n_memories": [6]}, cv=2).fit(graph, y)


@pytest.mark.parametrize("n_axes", [0, 1, 4])
def test_an_explanations_bars_are_its_contributions(search, graph, n_axes):
    ax = pyplot.subplots(1, n_axes)[1] if n_axes else None
    display = ExplanationDisplay.from_estimator(search, graph[[3]], ax=ax, max_bars=4)
    display.figure_.canvas.draw()
    widths = [bar.get_width() for bar in display.axes_[1].patches]
    assert_allclose(widths, display.explanation.features.iloc[:4])
    assert len(pyplot.get_fignums()) == 1


def test_the_memory_shows_its_most_used_cells(search):
    display = MemoryDisplay.from_estimator(search, ax=(ax := pyplot.subplots()[1]), max_cells=4)
    display.figure_.canvas.draw()
    assert display.ax_ is ax
    assert len(ax.texts) == 4
    assert f"used by {display.memory.n_nodes.max()} nodes" in ax.texts[0].get_text()


def test_no_memory_is_refused(fit, quick):
    with pytest.raises(ValueError, match="n_memories above 0"):
        MemoryDisplay.from_estimator(fit(quick(n_memories=0)))


def test_training_curves_are_the_history(fit):
    lines = TrainingCurveDisplay.from_estimator(clf := fit()).ax_.lines
    assert_allclose(lines[0].get_ydata(), clf.history_[:, "train_loss"])
    assert len(lines) == 4


def test_reach_groups_the_test_nodes(quick):
    path = np.eye(12, k=1)
    path[9:, :] = 0
    graph, y = Graph(np.arange(12.0)[:, None], path), np.arange(12) > 0
    display = ReachDisplay.from_estimator(quick(), graph[:2], y[:2], graph[2:], y[2:])
    assert display.by_degree.n_nodes.to_dict() == {"0": 2, "1": 1, "2": 7}
    assert display.by_distance.n_nodes.to_dict() == dict.fromkeys("1234", 1) | {
        "5+": 4,
        "no path": 2,
    }
    for name, n_memories in [("with memory", "auto"), ("without memory", 0)]:
        accuracy = quick(n_memories=n_memories).fit(graph[:2], y[:2]).score(graph[2:], y[2:])
        table = display.by_distance
        assert np.average(table[name], weights=table.n_nodes) == pytest.approx(accuracy)
