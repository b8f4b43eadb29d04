"""Losses by epoch."""

from typing import Any, Self

from skorch.history import History

from sklearn_gsm.inspection._plotting import AGAINST, FOR, NEUTRAL, make_axes, unwrap
from sklearn_gsm.training import kept_epoch

_CURVES = {
    "train_loss": ("training loss", FOR, "-"),
    "valid_loss": ("{} loss", AGAINST, "-"),
    "valid_brier": ("{} Brier score", AGAINST, "--"),
    "valid_squared_error": ("{} squared error", AGAINST, "--"),
}


class TrainingCurveDisplay:
    """A network's losses by epoch, and the epoch whose weights were kept.

    Parameters
    ----------
    history : skorch History
        An estimator's ``history_``.

    Attributes
    ----------
    ax_ : Axes
    figure_ : Figure
    """

    def __init__(self, history: History) -> None:
        self.history = history

    @classmethod
    def from_estimator(cls, estimator: Any, *, ax: Any = None) -> Self:
        """Plot the history of a fitted estimator, pipeline or search."""
        return cls(unwrap(estimator)[0].history_).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw the curves."""
        (self.ax_,) = make_axes(ax, 1, (6, 3.6))
        self.figure_, epochs = self.ax_.figure, self.history[:, "epoch"]
        judged = "validation" if self.history[-1]["held_out"] else "without dropout: training"
        for key, (label, color, style) in _CURVES.items():
            if key in self.history[-1]:
                values = self.history[:, key]
                self.ax_.plot(epochs, values, style, color=color, label=label.format(judged))
        kept = kept_epoch(self.history)
        self.ax_.axvline(kept, color=NEUTRAL, linestyle=":", label=f"kept: epoch {kept}")
        self.ax_.set(xlabel="epoch", ylabel="loss", ylim=(0, None))
        self.ax_.legend()
        return self
