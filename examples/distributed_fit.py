"""
One fit on several machines
===========================

Start it once for two processes, or on each machine with its number R::

    torchrun --standalone --nproc-per-node 2 examples/distributed_fit.py
    torchrun --nnodes 2 --node-rank R --master-addr FIRST_MACHINE examples/distributed_fit.py
"""

import os

import torch
from torch import distributed

from sklearn_gsm import Graph, GSMGNNClassifier
from sklearn_gsm.datasets import make_node_classification

if torch.cuda.is_available():
    torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
distributed.init_process_group("cpu:gloo,cuda:nccl" if torch.cuda.is_available() else "gloo")

# Every rank holds the whole graph and all labels. Each trains on its part of every batch.
data = make_node_classification(10_000, label_rate=0.2, random_state=0)
graph, mask = Graph(data.X, data.adjacency), data.label_mask
clf = GSMGNNClassifier("sage", batch_size=512, max_epochs=10, distributed=True, random_state=0)
clf.fit(graph[mask], data.y[mask])

if distributed.get_rank() == 0:  # All ranks have the same model.
    accuracy = clf.score(graph[~mask], data.y[~mask])
    print(f"{distributed.get_world_size()} ranks: accuracy {accuracy:.1%}")
distributed.destroy_process_group()
