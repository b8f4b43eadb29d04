"""The "gnn-benchmark" ``.npz`` layout."""

from os import PathLike

import numpy as np
from scipy import sparse
from sklearn.utils import Bunch

_CSR_PARTS = ("data", "indices", "indptr", "shape")
_REQUIRED = [f"{matrix}_{part}" for matrix in ("adj", "attr") for part in _CSR_PARTS]


def load_npz(path: str | PathLike[str]) -> Bunch:
    """Read a graph stored in the "gnn-benchmark" ``.npz`` layout.

    Parameters
    ----------
    path : str or path
        A file with a CSR adjacency (``adj_data``, ``adj_indices``, ``adj_indptr``,
        ``adj_shape``) and CSR features (``attr_data`` and so on). It is opened without pickle.

    Returns
    -------
    data : Bunch
        ``X`` and ``adjacency`` as CSR arrays; ``y``; and ``train_masks``, ``val_masks`` and
        ``test_masks`` with one row a split. Labels or masks that the file lacks are None.
    """
    with np.load(path) as stored:
        if missing := [key for key in _REQUIRED if key not in stored]:
            raise ValueError(
                f"{path} is not a graph in the gnn-benchmark layout: it lacks {missing}. "
                f"It holds {stored.files}."
            )

        def matrix(name: str) -> sparse.csr_array:
            data, indices, indptr, shape = (stored[f"{name}_{part}"] for part in _CSR_PARTS)
            loaded = sparse.csr_array((data, indices, indptr), shape=tuple(shape))
            loaded.check_format()
            return loaded

        masks = {
            name: np.atleast_2d(stored[name]).astype(bool) if name in stored else None
            for name in ("train_masks", "val_masks", "test_masks")
        }
        return Bunch(X=matrix("attr"), adjacency=matrix("adj"), y=stored.get("labels"), **masks)
