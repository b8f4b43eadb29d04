"""Real worker processes, on the loopback interface."""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import joblib
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import GridSearchCV

from sklearn_gsm import Graph

PROGRAM = Path(__file__).with_name("rank_program.py")
EXAMPLES = Path(__file__).parents[2] / "examples"
LOOPBACK = os.environ | {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"}
pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="names a loopback interface")


@pytest.fixture
def start(tmp_path):
    ranks = []

    def start_ranks(scenario):
        for rank in "01":
            command = [sys.executable, PROGRAM, scenario, rank, tmp_path]
            ranks.append(subprocess.Popen(command, env=LOOPBACK, stderr=subprocess.PIPE, text=True))
        return ranks

    yield start_ranks
    for rank in ranks:
        rank.kill()
        rank.communicate()


def test_ranks_end_with_the_same_weights_and_memory(start, tmp_path):
    for rank in start("agree"):
        errors = rank.communicate(timeout=200)[1]
        assert rank.returncode == 0, errors
    first, second = (joblib.load(tmp_path / f"{rank}.joblib") for rank in "01")
    assert_allclose(first["exact"][0], first.pop("alone"), atol=1e-3)
    assert len(first) == 5
    for name, parts in first.items():
        for ours, theirs in zip(parts, second[name], strict=True):
            assert_array_equal(ours, theirs, err_msg=name)


@pytest.mark.parametrize("how", ["dies", "raises"])
def test_a_rank_fails_when_another_does(start, how):
    survivor, _ = start(how)
    errors = survivor.communicate(timeout=100)[1]
    assert survivor.returncode == 1
    assert "_processes.py" in errors


def test_ranks_with_other_data_are_refused(start):
    for rank in start("differ"):
        assert "other data or parameters than rank 0" in rank.communicate(timeout=100)[1]


def test_without_a_process_group_the_error_names_torchrun(fit, quick):
    with pytest.raises(ValueError, match="torchrun"):
        fit(quick(distributed=True))


@pytest.mark.parametrize(
    "command",
    [
        "-m torch.distributed.run --standalone --local-addr 127.0.0.1 --nproc-per-node 2 "
        "distributed_fit.py",
        "dask_search.py",
    ],
)
def test_the_examples_run(command):
    output = subprocess.check_output(
        [sys.executable, *command.split()], cwd=EXAMPLES, env=LOOPBACK, text=True, timeout=200
    )
    assert float(re.search(r"accuracy ([\d.]+)%", output)[1]) > 85


class Witness:
    """Leaves a folder behind each time that it is unpickled."""

    def __init__(self, folder):
        self.folder = folder

    def __reduce__(self):
        return tempfile.mkdtemp, (None, None, str(self.folder))


def test_a_dask_search_sends_the_graph_to_each_worker_once(quick, data, tmp_path):
    distributed = pytest.importorskip("distributed")
    graph, y = Graph(data.X, data.adjacency)[data.label_mask], data.y[data.label_mask]
    search = GridSearchCV(quick(), {"n_memories": [0, 3, 5, 7]}, cv=3, error_score="raise")
    expected = search.fit(graph, y).cv_results_["mean_test_score"]
    graph.witness = Witness(tmp_path)
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.Client(n_workers=2, **options), joblib.parallel_config(backend="dask"):
        found = search.set_params(n_jobs=-1).fit(graph, y).cv_results_["mean_test_score"]
    assert_allclose(found, expected)
    assert 1 <= len(list(tmp_path.iterdir())) <= 2
