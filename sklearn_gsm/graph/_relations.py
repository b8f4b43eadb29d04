"""Relations: the kinds of edges of a graph. One adjacency is the case of one relation."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from operator import add
from typing import Any

import numpy as np
from scipy import sparse

from sklearn_gsm.graph._adjacency import is_directed
from sklearn_gsm.graph._normalize import with_self_loops


@dataclass(eq=False)
class Relation:
    """One named kind of edge, with the matrices that are derived from it.

    Row i of ``adjacency`` gathers from its entries. With ``is_own_reverse``, the matrix serves for
    both directions even if it is not symmetric, as for rows that are linked to their most similar.
    With ``is_key``, it joins rows with nodes that stand for the values of a key, so two rows that
    share a value are two steps apart.
    """

    adjacency: sparse.csr_array
    name: str = "edges"
    is_own_reverse: bool = False
    is_key: bool = False

    @cached_property
    def is_directed(self) -> bool:
        """Whether the edges differ from their reverse."""
        return not self.is_own_reverse and is_directed(self.adjacency)

    @cached_property
    def reverse(self) -> sparse.csr_array:
        """The adjacency with every edge turned around."""
        return self.adjacency.T.tocsr() if self.is_directed else self.adjacency

    @cached_property
    def both_ways(self) -> sparse.csr_array:
        """The adjacency with every edge in both directions."""
        return self.adjacency.maximum(self.reverse) if self.is_directed else self.adjacency

    def oriented(self, direction: str) -> list[Relation]:
        """This relation for the direction "out", its reverse for "in", and the two for "both"."""
        if direction == "out" or self.is_key:
            return [self]
        turned = Relation(self.reverse, f"{self.name}, reversed", self.is_own_reverse)
        turned.reverse = self.adjacency
        return [turned] if direction == "in" else [self, turned]

    def members(self, rows: np.ndarray, both_ways: bool = False) -> sparse.csr_array:
        """For each row, its neighbours and itself. Of a key, a row has only the values."""
        edges = (self.both_ways if both_ways else self.adjacency)[rows]
        return edges if self.is_key else with_self_loops(edges, at=rows)

    def __reduce__(self) -> Any:
        # A cache key must not depend on which derived matrices have been computed so far.
        return Relation, (self.adjacency, self.name, self.is_own_reverse, self.is_key)


def merge_relations(relations: Sequence[Relation]) -> Relation:
    """The sum of the relations, for work that does not tell kinds of edges apart."""
    if len(relations) == 1:
        return relations[0]
    adjacency = reduce(add, (relation.adjacency for relation in relations))
    is_own_reverse = all(relation.is_own_reverse for relation in relations)
    return Relation(adjacency, "all", is_own_reverse, all(each.is_key for each in relations))
