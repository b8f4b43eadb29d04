"""Constant matrices that multiply trainable ones."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor
from torch.nn import functional

from sklearn_gsm.utils import Features, Matrix, row_blocks, shared_rows, thresholds

CPU = torch.device("cpu")


class SparseOperator:
    """A constant sparse matrix for ``operator @ tensor``, differentiable in the tensor.

    The transpose that the backward pass needs is built once. The product is an embedding bag,
    which on a CPU is up to three times as fast as torch's CSR product.

    Parameters
    ----------
    matrix : SciPy sparse matrix
    like : Tensor or None
        A tensor whose device and type are used in place of the next two.
    device : torch.device, default=the CPU
    dtype : torch.dtype, default=torch.float32
    """

    def __init__(
        self,
        matrix: Any,
        like: Tensor | None = None,
        *,
        device: torch.device = CPU,
        dtype: torch.dtype = torch.float32,
    ) -> None:
        device, dtype = (device, dtype) if like is None else (like.device, like.dtype)
        self.matrix = sparse.csr_array(matrix)
        self.shape = self.matrix.shape
        self.values = to_tensor(self.matrix.data, device, dtype)
        self.columns, self.offsets = (
            torch.as_tensor(part, dtype=torch.int32, device=device)
            for part in (self.matrix.indices, self.matrix.indptr)
        )

    @cached_property
    def T(self) -> SparseOperator:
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
        return to_tensor(self.matrix.toarray(), self.values.device, self.values.dtype)


class _Product(torch.autograd.Function):
    """``operator @ dense``, whose gradient is ``operator.T @ gradient``."""

    @staticmethod
    def forward(context: Any, dense: Tensor, operator: SparseOperator) -> Tensor:
        context.operator = operator
        return operator @ dense

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return context.operator.T @ gradient, None


@dataclass
class LazyMatrix:
    """A matrix that is cheaper to multiply by a narrow one than to compute.

    ``times(weight)`` returns the product, and ``times(None)`` the matrix itself.
    """

    times: Callable[[Tensor | None], Tensor]

    def __matmul__(self, weight: Tensor) -> Tensor:
        return self.times(weight)

    def to_dense(self) -> Tensor:
        """The matrix as a tensor."""
        return self.times(None)


type Operand = Tensor | SparseOperator | LazyMatrix


def times(matrix: Operand, weight: Tensor) -> Tensor:
    """``matrix @ weight``. MKL is up to seven times as fast on a narrow product's transpose."""
    if isinstance(matrix, Tensor) and 1 < weight.shape[1] < 16:
        return (weight.T.contiguous() @ matrix.T).T
    return matrix @ weight


def to_tensor(
    array: np.ndarray, device: torch.device = CPU, dtype: torch.dtype = torch.float32
) -> Tensor:
    """The array as a tensor, which shares its memory where it can."""
    return torch.from_numpy(np.require(array, requirements=["C", "W"])).to(device, dtype)


def to_operand(
    matrix: Matrix, device: torch.device = CPU, dtype: torch.dtype = torch.float32
) -> Tensor | SparseOperator:
    """A dense or sparse matrix in the form that multiplies tensors."""
    if sparse.issparse(matrix):
        return SparseOperator(matrix, device=device, dtype=dtype)
    return to_tensor(matrix, device, dtype)


def rows_operand(
    features: Features, rows: np.ndarray, device: torch.device, dtype: torch.dtype
) -> Operand:
    """``features[rows]``, which is not copied if it is large and dense."""
    if sparse.issparse(features) or len(rows) * features.shape[1] <= thresholds.MAX_COPIED:
        return to_operand(features[rows], device, dtype)
    return LazyMatrix(partial(_times_in_blocks, features, rows, device, dtype))


def _times_in_blocks(
    features: Features,
    rows: np.ndarray,
    device: torch.device,
    dtype: torch.dtype,
    weight: Tensor | None,
) -> Tensor:
    """``features[rows] @ weight``, as ``LazyMatrix`` calls it."""
    if weight is None:
        return to_tensor(shared_rows(features, rows), device, dtype)
    blocks = row_blocks(len(rows), features.shape[1])
    return torch.cat([to_tensor(features[rows[block]], device, dtype) @ weight for block in blocks])
