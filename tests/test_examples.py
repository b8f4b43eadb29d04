"""The examples, and the code in the README and the docs."""

import json
import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from sklearn_gsm import Graph, datasets

ROOT = Path(__file__).parent.parent
PAGES = [
    page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if "```python" in page.read_text("utf-8")
]  # fmt: skip


def run(script, *arguments, cwd=None):
    command = [sys.executable, ROOT / "examples" / script, *map(os.fspath, arguments)]
    return subprocess.check_output(command, text=True, cwd=cwd)


def test_quickstart_beats_its_baseline(tmp_path):
    baseline, ours = map(float, re.findall(r"([\d.]+)%", run("quickstart.py", cwd=tmp_path)))
    assert ours > baseline + 5


def test_quickstart_takes_a_graph(data_folder):
    output = run("quickstart.py", data_folder / "cora.npz")
    assert "2,708 nodes" in output
    assert float(re.findall(r"([\d.]+)%", output)[1]) > 76


def test_grid_search_predicts_cora(data_folder):
    output = run("grid_search.py", data_folder / "cora.npz")
    assert float(re.search(r"\d+ unlabelled nodes: ([\d.]+)%", output)[1]) > 75


@pytest.mark.parametrize(
    ("script", "files"),
    [
        ("twitch.py", ["twitch_en_nodes.csv", "twitch_en_edges.csv"]),
        ("airports.py", ["usa_airports_labels.txt", "usa_airports_edges.txt"]),
    ],
)
def test_the_graph_helps_on_real_tables(data_folder, script, files):
    output = run(script, *(data_folder / name for name in files))
    scores = dict(re.findall(r"(with(?:out)?) the graph: +([\d.]+)", output))
    assert float(scores["with"]) > float(scores["without"])


@pytest.mark.parametrize(
    "script",
    [
        "regression.py",
        "shared_keys.py",
        "edge_log.py",
        "embedding.py",
        "link_prediction.py",
        "graph_classification.py",
        "forecasting.py",
    ],
)
def test_the_other_estimators_beat_their_baselines(script, capsys):
    runpy.run_path(ROOT / "examples" / script)
    baseline, ours = map(float, re.findall(r": +([\d.]+)\n", capsys.readouterr().out))
    assert ours < baseline if script == "forecasting.py" else ours > baseline


def test_the_score_on_counties_rises_with_the_memorys_size(data_folder):
    tables = [
        data_folder.parent / "tables" / f"counties_{part}.csv.gz" for part in ("nodes", "edges")
    ]
    if not tables[0].exists():
        pytest.skip("needs a folder of tables beside the graphs")
    rows = re.findall(r"^\d+((?: +0\.\d+){4})$", run("memory_size.py", *tables), re.MULTILINE)
    none, few, _, many = (sum(map(float, row.split())) for row in rows)
    assert none < few < many


def test_real_tables_give_the_same_edges_however_they_are_listed(data_folder):
    nodes = pd.read_csv(data_folder / "twitch_en_nodes.csv")
    edges = pd.read_csv(data_folder / "twitch_en_edges.csv")
    both_ways = pd.concat([edges, edges.rename(columns={"from": "to", "to": "from"})])
    names = {"id": "new_id", "endpoints": ("from", "to"), "features": ["days"]}
    clean = Graph.from_tables(nodes, edges, **names)
    shuffled = nodes.sample(frac=1, random_state=0).astype({"new_id": str})
    other = Graph.from_tables(shuffled, both_ways.astype(str), **names)
    order = other.loc[clean.ids.astype(str)].rows
    assert (other.adjacency[order][:, order] != clean.adjacency).nnz == 0
    assert clean.adjacency.nnz == 2 * len(edges)


@pytest.mark.skipif(sys.platform == "win32", reason="peak memory is read through resource")
def test_the_benchmark_prints_accuracy_time_and_memory():
    models = ["tuned-pyg", "paper-200"]
    output = run("benchmarks/run.py", ".", "--graphs", "generated-1500", "--models", *models)
    for title in ("Test accuracy", "Times as fast as tuned-pyg", "Peak memory"):
        assert title in output


def test_the_benchmark_of_linked_tables_prints_every_model(tmp_path):
    data = datasets.make_node_classification(200, n_features=3, class_sep=3, random_state=0)
    nodes = pd.DataFrame(data.X).add_prefix("x").assign(id=range(200), kind=data.y.astype(str))
    nodes.to_csv(tmp_path / "toy_nodes.csv.gz", index=False)
    edges = pd.DataFrame(dict(zip(["source", "target"], data.adjacency.nonzero(), strict=True)))
    edges.to_csv(tmp_path / "toy_edges.csv.gz", index=False)
    tasks = {"kind": "accuracy", "x0": "r2"}
    tasks = {name: {"table": "toy", "target": name, "metric": m} for name, m in tasks.items()}
    (tmp_path / "tasks.json").write_text(json.dumps(tasks))
    output = run("benchmarks/linked_tables.py", tmp_path, "--labels", "0.5", "--splits", "1")
    scores = list(map(float, re.findall(r"(-?[\d.]+), [\d.]+ s", output)))
    assert len(scores) == 6
    assert min(scores[:3]) > 70


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_code_on_a_page_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    blocks = re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL)
    exec(compile("\n".join(blocks), page.name, "exec"), {"__name__": "page"})
