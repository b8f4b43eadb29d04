"""Constant matrices that multiply trainable ones."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import torch
from scipy import sparse
from torch import Tensor
from torch.nn import functional

from sklearn_gsm.graph._arrays import Matrix


class SparseOperator:
    """A constant sparse matrix for ``operator @ tensor``, differentiable in the tensor.

    The transpose that the backward pass needs is built once. The product is an embedding bag,
    which on a CPU is up to three times as fast as torch's CSR product.

    Parameters
    ----------
    matrix : SciPy sparse matrix
    like : Tensor or None
        Gives the device and the type; float32 on the CPU by default.
    """

    def __init__(self, matrix: Any, like: Tensor | None = None) -> None:
        self.matrix = sparse.csr_array(matrix)
        self.shape = self.matrix.shape
        self.values = to_tensor(self.matrix.data, torch.empty(0).float() if like is None else like)
        self.columns, self.offsets = (
            torch.as_tensor(part, dtype=torch.int32, device=self.values.device)
            for part in (self.matrix.indices, self.matrix.indptr)
        )

    @cached_property
    def T(self) -> "SparseOperator":
        """The transposed operator."""
        return SparseOperator(self.matrix.T, self.values)

    def __matmul__(self, dense: Tensor) -> Tensor:
        if dense.shape[0] != self.shape[1]:
            raise ValueError(f"Cannot multiply shapes {self.shape} and {tuple(dense.shape)}.")
        if dense.requires_grad and torch.is_grad_enabled():
            return _Product.apply(dense, self)
        return functional.embedding_bag(
            self.columns,
            dense.detach().contiguous(),
            self.offsets,
            mode="sum",
            per_sample_weights=self.values,
            include_last_offset=True,
        )

    def to_dense(self) -> Tensor:
        """The matrix as a tensor."""
        return to_tensor(self.matrix.toarray(), self.values)


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, dense: Tensor, operator: SparseOperator) -> Tensor:
        context.operator = operator
        return operator @ dense

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return context.operator.T @ gradient, None


@dataclass
class Deferred:
    """A matrix that is cheaper to multiply by a narrow one than to compute.

    ``times(weight)`` returns the product, and ``times(None)`` the matrix itself.
    """

    times: Callable[[Tensor | None], Tensor]

    def __matmul__(self, weight: Tensor) -> Tensor:
        return self.times(weight)

    def to_dense(self) -> Tensor:
        return self.times(None)


Operand: TypeAlias = Tensor | SparseOperator | Deferred


def times(matrix: Operand, weight: Tensor) -> Tensor:
    """``matrix @ weight``. MKL is up to seven times as fast on a narrow product's transpose."""
    if isinstance(matrix, Tensor) and 1 < weight.shape[1] < 16:
        return (weight.T.contiguous() @ matrix.T).T
    return matrix @ weight


def to_tensor(array: np.ndarray, like: Tensor) -> Tensor:
    """With the type and device of ``like``, sharing memory where it can."""
    return torch.from_numpy(np.require(array, requirements=["C", "W"])).to(like)


def to_operand(matrix: Matrix, like: Tensor) -> Tensor | SparseOperator:
    return SparseOperator(matrix, like) if sparse.issparse(matrix) else to_tensor(matrix, like)
