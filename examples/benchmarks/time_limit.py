"""Print how long fits with max_time take on real tables, and what they score.

python examples/benchmarks/time_limit.py TABLES_FOLDER --limits 2 10
"""

import argparse
import time
from itertools import product

import pandas as pd
from linked_tables import default
from report import print_table
from table_tasks import load_table_task

from sklearn_gsm import clear_cache

TASKS = ["counties vote", "films rating", "pages type", "reviews spam"]

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", help="holds tasks.json and the tables that it names")
    parser.add_argument("--tasks", nargs="+", default=TASKS)
    parser.add_argument("--limits", nargs="+", type=float, default=[3, 10, 30])
    options, cells = parser.parse_args(), {}
    for name, limit in product(options.tasks, options.limits):
        task = load_table_task(options.folder, name, 0.5, 0)
        clear_cache()
        start = time.perf_counter()
        predictions = default(task, max_time=limit)
        seconds = time.perf_counter() - start
        cells.setdefault(f"max_time={limit:g}", {})[name] = (
            f"{task.score(predictions):.1f}, {seconds:.1f} s"
        )
    print_table("Score in % and seconds, with half of the labels", pd.DataFrame(cells))
