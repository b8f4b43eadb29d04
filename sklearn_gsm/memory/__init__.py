"""What the memory holds: medoids, their ego-graphs and their votes."""

from sklearn_gsm.memory._cells import MAX_CELL_SIZE, Cells, cut_cells
from sklearn_gsm.memory._labelled import COLUMNS, LabelledMemory, summarize
from sklearn_gsm.memory._medoids import choose_medoids, sample_for_medoids
from sklearn_gsm.memory._votes import VIEWS, Votes, VoteTable, by_cell, match_cells, views_of
from sklearn_gsm.memory._writer import MemoryWriter
