"""Kernel ridge regression, which is a Gaussian process, on a learnt sum of views."""

from collections.abc import Callable
from functools import reduce
from operator import add, iadd

import numpy as np
import torch
from scipy.optimize import minimize
from torch import Tensor

from sklearn_gsm.memory._views import View
from sklearn_gsm.utils import check_time, draw_rows, thresholds

# A weight's logarithm has a normal prior of this spread, since few labels say little about it.
_PRIOR_SPREAD, _PRIOR_NOISE = 1.5, 0.3
_MAX_STEPS = 12
_LEAST_NOISE = 1e-3  # of the kernel's scale; less would use up float32's digits
_TOLERANCE, _MAX_ITERATIONS, _PRECONDITIONER_RANK = 3e-3, 200, 400


def learn_weights(
    kernels: Tensor, expected: np.ndarray, Y: Tensor, precisions: Tensor
) -> tuple[Tensor, float]:
    """The kernels' weights, which sum to 1, and the noise, by the marginal likelihood of Y.

    The columns of Y are independent, with the covariance ``s (sum_v w_v K_v + noise / precisions)``
    at the best scale s. ``kernels`` has the shape (n_views, n_labels, n_labels), and the weights
    are held near the proportions of ``expected``.
    """
    (n_labels, n_outputs), flat = Y.shape, kernels.flatten(1)
    prior = np.log(np.append(expected / expected.sum(), _PRIOR_NOISE))
    Y = Y.double()

    def objective(logs: np.ndarray) -> tuple[float, np.ndarray]:
        check_time()
        weights = np.exp(logs)
        kernel = (kernels.new_tensor(weights[:-1]) @ flat).view(n_labels, n_labels)
        factor = _cholesky(kernel, weights[-1] / precisions + _LEAST_NOISE * weights[:-1].sum())
        inverse = torch.cholesky_inverse(factor)
        fit = ((dual := inverse @ Y) * Y).sum().clamp_min(1e-30)
        slopes = torch.addmm(inverse, dual, dual.T, alpha=-n_labels / float(fit)).float()
        by_kernel = flat @ slopes.flatten() + _LEAST_NOISE * slopes.diagonal().sum()
        by_weight = (
            torch.cat([by_kernel, (slopes.diagonal() / precisions).sum()[None]]).cpu().numpy()
        )
        value = float(2 * factor.diagonal().log().sum() + n_labels * fit.log())
        distances = (logs - prior) / _PRIOR_SPREAD
        gradient = n_outputs * by_weight * weights + 2 * distances / _PRIOR_SPREAD
        return n_outputs * value + distances @ distances, gradient

    bounds, options = np.column_stack([prior - 9, prior + 9]), {"maxfun": _MAX_STEPS, "ftol": 1e-5}
    weights = np.exp(minimize(objective, prior, jac=True, bounds=bounds, options=options).x)
    weights /= weights[:-1].sum()
    return kernels.new_tensor(weights[:-1]), float(weights[-1])


def _cholesky(kernel: Tensor, noises: Tensor) -> Tensor:
    """The factor of ``kernel + diag(noises)``, in float64."""
    matrix = kernel.to(torch.float64, copy=True)
    matrix.diagonal().add_(noises)
    return torch.linalg.cholesky(matrix)


class KernelSum:
    """The kernel ``K = sum_v w_v K_v`` on the labelled nodes, and the solutions of its systems.

    Up to ``MAX_EXACT_LABELS`` nodes it is formed and factorised. Past that, conjugate gradients
    need only its products.
    """

    def __init__(self, parts: list[tuple[View, Tensor]], size: int) -> None:
        self.parts, self.size = parts, size
        self.is_exact = size <= thresholds.MAX_EXACT_LABELS
        self.places = draw_rows(size, size if self.is_exact else _PRECONDITIONER_RANK)
        columns = (view.columns(self.places, weights[None])[0] for view, weights in parts)
        self.columns = reduce(iadd, columns)

    def solve(self, places: np.ndarray, Y: Tensor, noises: Tensor) -> tuple[Tensor, bool]:
        """``(K + diag(noises))^-1 Y`` on the nodes at ``places``, and whether it has converged.

        The result has a row for every node, which is zero for those not at ``places``.
        """
        dual, noises = Y.new_zeros(self.size, Y.shape[1]), noises + _LEAST_NOISE
        if self.is_exact:
            factor = _cholesky(self.columns[places][:, places], noises)
            dual[places] = torch.cholesky_solve(Y.double(), factor).float()
            return dual, True

        def times(vectors: Tensor) -> Tensor:
            dual[places] = vectors
            product = reduce(add, (view.times(dual, weights) for view, weights in self.parts))
            return product[places] + noises[:, None] * vectors

        dual[places], has_converged = _conjugate_gradients(
            times, self._preconditioner(places, noises), Y
        )
        return dual, has_converged

    def _preconditioner(self, places: np.ndarray, noises: Tensor) -> Callable[[Tensor], Tensor]:
        """The inverse of ``U U^T + D``, where U is the Nyström factor of the stored columns.

        D is the noise, plus what the last of those columns have beyond the ones before them.
        """
        factor = _cholesky(self.columns[self.places], noises.new_tensor(_LEAST_NOISE))
        scales = (noises + factor.diagonal()[-50:].square().mean().float()).rsqrt()[:, None]
        low_rank = torch.linalg.solve_triangular(
            factor.float().T, self.columns[places], upper=True, left=False
        )
        low_rank *= scales
        inner = _cholesky(low_rank.T.double() @ low_rank.double(), noises.new_tensor(1.0))

        def apply(vectors: Tensor) -> Tensor:
            vectors = vectors * scales
            inside = torch.cholesky_solve((low_rank.T @ vectors).double(), inner).float()
            return (vectors - low_rank @ inside) * scales

        return apply


def _conjugate_gradients(
    times: Callable[[Tensor], Tensor], precondition: Callable[[Tensor], Tensor], Y: Tensor
) -> tuple[Tensor, bool]:
    """Solve for each column of Y, and say whether the true residual is small."""
    solution, residual, limit = torch.zeros_like(Y), Y.clone(), _TOLERANCE * float(Y.norm())
    direction = precondition(residual)
    products = (residual * direction).sum(0)
    for _ in range(_MAX_ITERATIONS):
        if float(residual.norm()) <= limit:
            break
        check_time()
        image = times(direction)
        step = products / (direction * image).sum(0).clamp_min(1e-30)
        solution, residual = solution + step * direction, residual - step * image
        preconditioned, before = precondition(residual), products
        products = (residual * preconditioned).sum(0)
        direction = preconditioned + products / before.clamp_min(1e-30) * direction
    return solution, float((times(solution) - Y).norm()) <= 10 * limit
