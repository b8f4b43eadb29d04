"""What the displays share."""

from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

FOR, AGAINST, NEUTRAL = "#0072b2", "#d55e00", "#8c8c8c"


def make_axes(ax: Any, n_panels: int, size: tuple[float, float]) -> np.ndarray:
    """The given axes, one given axes divided into panels, or those of a new figure."""
    try:
        from matplotlib import pyplot
    except ImportError as error:
        raise ImportError("Plots need matplotlib: pip install matplotlib") from error
    if ax is None:
        return np.ravel(pyplot.subplots(1, n_panels, figsize=size, layout="constrained")[1])
    axes = np.ravel(ax)
    if len(axes) == n_panels:
        return axes
    if len(axes) != 1:
        raise ValueError(f"ax must be one axes or {n_panels} of them; got {len(axes)}.")
    axes[0].set_axis_off()
    grid = axes[0].get_subplotspec().subgridspec(1, n_panels)
    return np.array([axes[0].figure.add_subplot(place) for place in grid])


def as_text(value: Any, limit: int = 24) -> str:
    """A user's value on one short line, which matplotlib will not read as mathematics."""
    text = " ".join(str(value).split())
    if len(text) > limit:  # Long names tend to differ at their ends.
        text = f"{text[: limit // 2]}…{text[limit // 2 + 1 - limit :]}"
    return text.replace("$", r"\$")


def unwrap(estimator: Any, X: Any = None) -> tuple[Any, Any]:
    """The estimator at the end of fitted searches and pipelines, and X as it arrives there."""
    check_is_fitted(estimator)
    if hasattr(estimator, "best_estimator_"):
        return unwrap(estimator.best_estimator_, X)
    if isinstance(estimator, Pipeline):
        is_changed = X is not None and len(estimator) > 1
        return unwrap(estimator[-1], estimator[:-1].transform(X) if is_changed else X)
    return estimator, X
