"""Refuse a fit that plainly cannot fit in memory, before it starts."""

from sklearn_gsm.graph import Graph
from sklearn_gsm.graph._limits import check_addressable, check_memory
from sklearn_gsm.training._recipes import Settings


def check_sizes(graph: Graph, n_classes: int, settings: Settings) -> None:
    n_nodes, width, k = graph.n_nodes, graph.shape[1], settings.n_neighbors
    hidden = settings.given.get("hidden_size", 32)
    nodes = f"{n_nodes:,} nodes"
    check_memory(
        32 * n_nodes * n_classes,
        f"The probabilities of {n_classes:,} classes for {nodes}",
        "Merge classes, or use a part of the graph.",
    )
    check_memory(
        8 * n_nodes * hidden,
        f"Hidden vectors of size {hidden:,} for {nodes}",
        "Lower hidden_size, or use a part of the graph.",
    )
    # Each weight comes with its gradient, Adam's two moments and the best epoch's copy.
    check_memory(
        20 * hidden * (width + hidden * (settings.given.get("n_layers", 2) - 2)),
        f"The weights for {width:,} columns and a hidden size of {hidden:,}",
        "Use fewer columns, or lower hidden_size or n_layers.",
    )
    if graph.adjacency is None or set(settings.memory_paths) - {"votes"}:
        what = f"Linking {nodes} with {k:,} neighbours each"
        check_addressable(2 * n_nodes * min(k, n_nodes), what)
        check_memory(24 * n_nodes * min(k, n_nodes), what, "Lower n_neighbors.")
    if callable(settings.backbone):
        n_edges = n_nodes * min(k, n_nodes) if graph.adjacency is None else graph.adjacency.nnz
        check_memory(
            4 * (n_nodes * width + n_edges * min(width, hidden)),
            f"A layer of your own, which predicts {nodes} at once from dense features,",
            "Use a built-in backbone, or fewer columns.",
        )
