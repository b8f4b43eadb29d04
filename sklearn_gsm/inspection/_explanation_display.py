"""One explanation as bars."""

from typing import Any, Self

import numpy as np
import pandas as pd

from sklearn_gsm.estimators import Explanation
from sklearn_gsm.inspection._plotting import AGAINST, FOR, NEUTRAL, as_text, make_axes, unwrap


class ExplanationDisplay:
    """The classes, columns, neighbours and memory cells behind one node's prediction.

    Parameters
    ----------
    explanation : Explanation
        From a classifier's or regressor's ``explain``.

    Attributes
    ----------
    axes_ : ndarray of four Axes
    figure_ : Figure
    """

    def __init__(self, explanation: Explanation) -> None:
        self.explanation = explanation

    @classmethod
    def from_estimator(cls, estimator: Any, X: Any, *, ax: Any = None, max_bars: int = 8) -> Self:
        """Explain the one node of X with a fitted estimator, pipeline or search, and plot that."""
        model, X = unwrap(estimator, X)
        return cls(model.explain(X)).plot(ax, max_bars=max_bars)

    def plot(self, ax: Any = None, *, max_bars: int = 8) -> Self:
        """Draw on four axes, or inside one. Each panel shows its ``max_bars`` longest bars."""
        found, cells = self.explanation, self.explanation.cells
        self.axes_ = make_axes(ax, 4, (13, 1.3 + 0.28 * max_bars))
        self.figure_ = self.axes_[0].figure
        names = [as_text(medoid, 12) for medoid in cells.get("medoid", [])]
        if (key := "label" if "label" in cells else "top_class") in cells:
            votes = zip(names, cells[key], strict=True)
            names = [f"{name}: {as_text(top, 12)}" for name, top in votes]
        if found.probabilities is None:
            evidence = f"change of {as_text(found.output or 'the value', 16)}"
            unit, predicted = "prediction", pd.Series({found.output or "value": found.value})
        else:
            evidence = f"log-odds for {as_text(found.output, 16)}"
            unit, predicted = "probability", found.probabilities.sort_values(ascending=False)
        panels = [
            (f"Node {as_text(found.id, 16)}", unit, predicted),
            ("Columns", evidence, found.features),
            (f"Neighbours ({len(found.neighbors):,})", evidence, found.neighbors),
            (
                f"Memory cells ({found.memory_share * (1 - found.nearby_share):.0%})",
                "weight of the cell",
                cells["weight"],
            ),
        ]
        for axes, (title, unit, values) in zip(self.axes_, panels, strict=True):
            shown = values.iloc[:max_bars]
            labels = names[:max_bars] if axes is self.axes_[-1] else map(as_text, shown.index)
            colors = np.where(shown >= 0, FOR, AGAINST) if unit == evidence else NEUTRAL
            axes.barh(range(len(shown)), shown, color=colors)
            axes.set_yticks(range(len(shown)), list(labels))
            axes.set(title=title, xlabel=unit, ylim=(max_bars - 0.4, -0.6))
            axes.locator_params(axis="x", nbins=4)
            axes.spines[["top", "right"]].set_visible(False)
        return self
