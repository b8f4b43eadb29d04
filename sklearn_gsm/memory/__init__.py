"""What the memory holds: medoids and their ego-graphs."""

from sklearn_gsm.memory._cells import MAX_CELL_SIZE, Cells, cut_cells
from sklearn_gsm.memory._medoids import choose_medoids, sample_for_medoids

__all__ = ["MAX_CELL_SIZE", "Cells", "choose_medoids", "cut_cells", "sample_for_medoids"]
