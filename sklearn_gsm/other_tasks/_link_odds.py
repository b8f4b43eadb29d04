"""The real odds that an offered pair is a missing edge.

Offers lie far out in the tail of the scores, where a regression on balanced pairs knows little. So
the odds are fitted to trial offers on a graph with hidden edges: a logistic regression on the
pair's score, its rank among the node's possible partners, and the node's degree.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit

from sklearn_gsm.utils import saved

_RANK_KNOTS = np.log([1, 3, 10, 100, 2**31])
_SCORE_QUANTILES = (0, 0.5, 0.9, 1)
# Each of these ranks stands for those up to the next.
_TRIED_RANKS = np.unique(np.geomspace(1, 2**31, 120).astype(int))
_PENALTY = 2.0


class Trial(NamedTuple):
    """One node's scores with all nodes, which are minus infinity where no offer is possible."""

    scores: np.ndarray
    hidden_partners: np.ndarray
    log_degree: float
    weight: float  # the number of nodes for which this one stands


@saved("missing edge odds", "score_knots slopes intercept")
@dataclass
class MissingEdgeOdds:
    """Log-odds that rise with the score and fall with the rank, in straight pieces.

    The ``intercept`` is for a graph that lacks as many edges as it has.
    """

    score_knots: np.ndarray
    slopes: np.ndarray
    intercept: float

    @classmethod
    def fit(cls, trials: Iterable[Trial], hidden_share: float) -> Self:
        """``hidden_share`` of the fitted graph's edges were hidden from the trials."""
        scores, ranks, log_degrees, weights, hits = np.hstack(list(map(_examples, trials)))
        is_hit = hits > 0
        odds = cls(np.quantile(scores[is_hit], _SCORE_QUANTILES), np.zeros(0), 0.0)
        inputs = odds._inputs(scores, ranks, log_degrees)
        center = inputs[is_hit].mean(axis=0)
        # With hits of weight 1, the penalty stands against their real number.
        inputs, weights = inputs - center, weights / weights[is_hit].mean()

        def loss(parameters: np.ndarray) -> tuple[float, np.ndarray]:
            slopes = parameters[1:]
            logits = parameters[0] + inputs @ slopes
            errors = weights * (expit(logits) - hits)
            value = weights @ (np.logaddexp(0, logits) - hits * logits)
            gradient = np.append(errors.sum(), errors @ inputs + _PENALTY * slopes)
            return value + _PENALTY / 2 * slopes @ slopes, gradient

        start = np.append(np.log(weights @ hits / weights.sum()), np.zeros(inputs.shape[1]))
        bounds = [(None, None), *[(0, None)] * (inputs.shape[1] - 1), (None, None)]
        fitted = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds).x
        odds.slopes = fitted[1:]
        odds.intercept = float(fitted[0] - center @ odds.slopes - np.log(hidden_share))
        return odds

    def at(
        self, scores: np.ndarray, ranks: np.ndarray, log_degrees: np.ndarray, missing_share: float
    ) -> np.ndarray:
        """The log-odds, if that share of all the true edges is missing."""
        inputs = self._inputs(scores, ranks, log_degrees)
        return inputs @ self.slopes + self.intercept + logit(missing_share)

    def _inputs(self, scores: np.ndarray, ranks: np.ndarray, log_degrees: np.ndarray) -> np.ndarray:
        by_score = scores[:, None].clip(self.score_knots[:-1], self.score_knots[1:])
        by_rank = np.log(ranks)[:, None].clip(_RANK_KNOTS[:-1], _RANK_KNOTS[1:])
        return np.column_stack([by_score, -by_rank, log_degrees])


def rank_among(rising: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """The ranks of ``scores``, 1 for the best. Equal ones share the first of their ranks."""
    return len(rising) + 1 - rising.searchsorted(scores, "right")


def _examples(trial: Trial) -> np.ndarray:
    """The rows are the scores, ranks, log degrees and weights of some pairs, and 1 for a hit."""
    rising, hidden = np.sort(trial.scores), trial.scores[trial.hidden_partners]
    hidden = hidden[hidden > -np.inf]
    n_possible = len(rising) - rising.searchsorted(-np.inf, "right")
    starts = np.append(_TRIED_RANKS[n_possible >= _TRIED_RANKS], n_possible + 1)
    tried = rising[-((starts[:-1] + starts[1:]) // 2)]
    # The hidden partners are listed one by one, so they are taken out of their stretches of ranks.
    counts = (np.diff(starts) - np.histogram(rank_among(rising, hidden), starts - 0.5)[0]).clip(0)
    scores = np.append(tried, hidden)
    weights = trial.weight * np.append(counts, np.ones(len(hidden)))
    hits, log_degrees = np.arange(len(scores)) >= len(tried), np.full(len(scores), trial.log_degree)
    return np.stack([scores, rank_among(rising, scores), log_degrees, weights, hits])
