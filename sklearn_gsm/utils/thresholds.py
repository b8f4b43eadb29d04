"""The sizes and shares at which the library changes its method, each with its reason.

A constant of one formula, such as a teleport probability, stands beside that formula instead.
"""

# Which candidates are tried

# Fewer labels cannot fit a deep network, or find what reducing the columns has lost.
MANY_LABELS = 200
# A deep network reads the whole graph in every epoch, and needs this share labelled to repay that.
DEEP_LABEL_SHARE = 0.1
# Self-training and votes help only while most nodes have no label.
FEW_LABELS_SHARE = 0.25
# The most unlabelled nodes that self-training uses, so that its epochs stay short on any graph.
MAX_PSEUDO_LABELS = 6000
# Trees are grown for each output, so with more of those they are slow and add little.
MAX_TREE_OUTPUTS = 12
# Trees split on single columns, so they get up to this many dense ones unreduced.
MAX_TREE_COLUMNS = 512
# Under a time limit, trees on more values are grown in stages, with a look at the clock between.
MAX_TREE_VALUES_AT_ONCE = 2**20

# Relations, and columns of categories, lists and text

# Each relation has weights of its own in every layer, so rarer kinds of edges share one.
MAX_EDGE_KINDS = 12
# Past this many edge columns, or columns times kinds, each is summed up in fewer ways.
MAX_EDGE_SUMMARIES = 24
# Each such column is a view of the memory, so the narrowest beyond these share one.
MAX_ITEM_COLUMNS = 12

# Later input is taken for a mistake if, built like the fitted one, it would have so small a chance.
UNLIKELY = 1e-6

# The labelled memory

# More cells gain little. With very many labels, they are cut to this many labels times cells.
N_CELLS, MAX_CELL_VALUES = 400, 2**24
# Each step towards the weights of the views inverts a matrix of so many labels.
MAX_LIKELIHOOD_LABELS = 800
# Past this many labels, conjugate gradients are faster than forming the kernel.
MAX_EXACT_LABELS = 2000
# How many nodes use each cell is only reported, so it is estimated from this many.
MAX_COUNTED = 10_000
# Walks read every edge in every step of the solver, so a larger graph does without them.
MAX_WALK_EDGES = 2**23

# How candidates are compared

N_FOLDS = 5
# So many held-out labels tell candidates apart, and further folds would only cost time.
ENOUGH_HELD_OUT = 1000
# A table with fewer distinct rows lists all its cases, so a later row will be one of them.
MIN_DISTINCT_ROWS = 30
# Held-out labels are scored after every epoch, so a larger fold is sampled.
MAX_HELD_OUT = 5000
# The probe inverts a labels-by-labels matrix for each of its choices.
MAX_PROBE_LABELS = 600
# A smaller share of the blend does not repay the time of training, or of predicting.
MIN_SHARE_TO_TRAIN, MIN_SHARE_TO_KEEP = 0.15, 0.05
# Networks are stopped and blended by the held-out labels, which flatters them by about the error of
# this many labels. The candidates that follow them are fitted without those labels.
NETWORK_OPTIMISM = 3
# Votes are averages over cells, so the blend always keeps a share to tell a cell's nodes apart.
MAX_VOTE_SHARE = 0.9
# A cell's mean vote has settled long before this many nodes have voted.
MAX_VOTERS = 50_000

# When work is sampled or cut into blocks to bound its memory

# Past this many hidden values or labels in one training step, neighbourhoods are sampled.
MAX_HIDDEN_VALUES, MAX_LABELS_AT_ONCE = 2**25, 50_000
# Up to this many values, features cross the edges once and are kept between epochs.
MAX_GATHERED = 2**26
# Up to this many values, rows of dense features are copied at once.
MAX_COPIED = 2**24
# Up to this many values, the probe reads the features of all neighbours of its labels.
MAX_PROBE_VALUES = 2**21
# Exact neighbour search is quadratic in the rows. Past these, an approximate index is faster.
MAX_EXACT_SEARCH, MAX_EXACT_SEARCH_ON_GPU = 50_000, 1_000_000
# To predict a smaller share of the nodes, only the features around them are scaled.
FEW_ROWS_SHARE = 0.002
# A mapped file of more bytes is not copied. joblib maps far smaller arrays, which copy quickly.
LARGE_FILE = 2**26

# How features are stored

# From this many mostly empty columns on, a table is held as a sparse matrix.
MANY_COLUMNS = 100
# Past this share of non-zeros, dense products are the faster ones.
DENSE_SHARE = 0.15
