"""The skorch net, with its batches, callbacks and processes."""

from sklearn_gsm.training._batches import Batch, Epochs, NodeLoader, Step, labelled_step
from sklearn_gsm.training._callbacks import Periodically, kept_epoch
from sklearn_gsm.training._processes import ProcessGroup, join_processes
from sklearn_gsm.training._progress import Progress
from sklearn_gsm.training._trainer import TrainedNetwork, Trainer
