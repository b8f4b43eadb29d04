"""Refuse a fit that plainly cannot fit in memory, before it starts."""

from sklearn.utils import Bunch

from sklearn_gsm.graph import Graph
from sklearn_gsm.nn import PAPER_PATHS
from sklearn_gsm.utils import check_addressable, check_memory


def check_sizes(graph: Graph, n_outputs: int, parameters: Bunch) -> None:
    """Each size is a lower bound on what a part of the fit holds at once."""
    n_nodes, width, k = graph.n_nodes, graph.shape[1], parameters.n_neighbors
    hidden = parameters.given.get("hidden_size", 32)
    nodes = f"{n_nodes:,} nodes"
    check_memory(
        32 * n_nodes * n_outputs,
        f"The predictions of {n_outputs:,} classes or columns for {nodes}",
        "Use fewer of them, or a part of the graph.",
    )
    check_memory(
        8 * n_nodes * hidden,
        f"Hidden vectors of size {hidden:,} for {nodes}",
        "Lower hidden_size, or use a part of the graph.",
    )
    # Each weight comes with its gradient, Adam's two moments and the best epoch's copy.
    check_memory(
        20 * hidden * (width + hidden * (parameters.given.get("n_layers", 2) - 2)),
        f"The weights for {width:,} columns and a hidden size of {hidden:,}",
        "Use fewer columns, or lower hidden_size or n_layers.",
    )
    is_table = graph.adjacency is None and not graph.key_columns
    if is_table or set(parameters.memory_paths) & set(PAPER_PATHS):
        what = f"Linking {nodes} with {k:,} neighbours each"
        check_addressable(2 * n_nodes * min(k, n_nodes), what)
        check_memory(24 * n_nodes * min(k, n_nodes), what, "Lower n_neighbors.")
    if callable(parameters.backbone):
        n_edges = n_nodes * min(k, n_nodes) * is_table + getattr(graph.adjacency, "nnz", 0)
        check_memory(
            4 * (n_nodes * width + n_edges * min(width, hidden)),
            f"A layer of your own, which predicts {nodes} at once from dense features,",
            "Use a built-in backbone, or fewer columns.",
        )
