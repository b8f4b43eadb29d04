"""The mean known label around a node, for models that take it as a column."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy import sparse

from sklearn_gsm.graph import Relation, merge_relations
from sklearn_gsm.preprocessing._ego_summary import mean_operators
from sklearn_gsm.preprocessing._prepared import PreparedGraph

_N_INNER_FOLDS = 8


def label_table(nodes: np.ndarray, matrix: np.ndarray, n_nodes: int) -> np.ndarray:
    """For each labelled node, its row of the matrix less the mean, and a 1; zeros elsewhere."""
    table = np.zeros((n_nodes, matrix.shape[1] + 1), dtype=np.float32)
    table[nodes, :-1], table[nodes, -1] = matrix - matrix.mean(axis=0), 1
    return table


def label_walks(graph: PreparedGraph, direction: str) -> dict[str, list[list[sparse.csr_array]]]:
    """For each relation and direction by name, the walks to the rows one and two steps away.

    A step over a key passes the node of a value, and the second one may go over any relation.
    """
    oriented = [each for relation in graph.relations for each in relation.oriented(direction)]
    walks = {}
    for relation, step in zip(oriented, graph.terms(mean_operators, direction), strict=True):
        walks[relation.name] = [[step], [step, step]]
        if relation.is_key:
            (onward,) = graph.terms(_merged_mean, "out")
            walks[relation.name] = [[step, step], [step, step, onward, onward]]
    return walks


def _merged_mean(relations: Sequence[Relation]) -> list[sparse.csr_array]:
    return mean_operators([merge_relations(relations)])


def label_means(
    walks: Sequence[Sequence[sparse.csr_array]], table: np.ndarray, rows: np.ndarray
) -> np.ndarray:
    """For each walk, the mean label where its steps lead from the rows; zero if at no label."""
    sums = [_arrivals(steps, table, rows) for steps in walks]
    means = [each[:, :-1] / (each[:, -1:] + 1e-9) for each in sums]
    return np.hstack([np.empty((len(rows), 0), np.float32), *means]).round(4)


def out_of_fold(
    read: Callable[[np.ndarray, np.ndarray], np.ndarray],
    table: np.ndarray,
    nodes: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """``read(table, nodes)``, where each of the nodes sees no label of its own inner fold.

    Leaving out only the node itself would give its label away, since within a group the mean of
    the others falls as its own rises.
    """
    order, values = rng.permutation(len(nodes)), []
    for part in np.array_split(order, min(_N_INNER_FOLDS, len(nodes))):
        visible = table.copy()
        visible[nodes[part]] = 0
        values.append(read(visible, nodes[part]))
    return np.vstack(values)[np.argsort(order)]


def _arrivals(steps: Sequence[sparse.csr_array], table: np.ndarray, rows: np.ndarray) -> np.ndarray:
    first = steps[0][rows]
    if len(steps) == 1:
        return first @ table
    reached = np.flatnonzero(np.bincount(first.indices, minlength=len(table)))
    return first[:, reached] @ _arrivals(steps[1:], table, reached)
