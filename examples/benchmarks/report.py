"""Print measured fits as Markdown tables: python examples/benchmarks/report.py LOG..."""

import sys

import numpy as np
import pandas as pd


def print_table(title, table):
    print(f"\n{title}\n\n{table.to_markdown(disable_numparse=True)}")


def print_report(rows):
    fits = pd.DataFrame(rows)
    by_cell = fits.groupby(["graph", "model"], sort=False)

    def table(column, statistic="mean"):
        cells = by_cell[column].agg(statistic).unstack()
        return cells.reindex(index=fits.graph.unique(), columns=fits.model.unique())

    def text(cells, pattern):
        return cells.map(pattern.format, na_action="ignore").astype(object).fillna("")

    score, seconds = table("score"), table("seconds", "median")
    cells = text(score, "{:.1f}") + text(table("score", "std"), " ± {:.1f}")
    cells.loc["mean"] = text(score.mean(skipna=False), "{:.1f}")
    print_table("Test accuracy in % (ROC AUC for two classes), mean ± spread over splits", cells)
    for column, title, pattern in [
        ("remote", "The same on remote nodes", "{:.1f}"),
        ("calibration", "Expected calibration error", "{:.3f}"),
        ("local_gate", "Mean gate on the local path", "{:.3f}"),
    ]:
        if column in fits:
            print_table(title, text(table(column).dropna(how="all"), pattern))
    print_table("Seconds, median", text(seconds, "{:.2f}"))
    for peer in seconds.columns.intersection(["tuned-pyg", "usual-pyg"]):
        ratios = seconds.drop(columns=peer).rdiv(seconds[peer], axis=0)
        ratios.loc["geometric mean"] = np.exp(np.log(ratios).mean())
        print_table(f"Times as fast as {peer}", text(ratios, "{:.2f}"))
    print_table("Peak memory in MiB, beyond the loaded data", text(table("memory"), "{:.0f}"))


if __name__ == "__main__":
    print_report(pd.concat([pd.read_json(log, lines=True) for log in sys.argv[1:]]))
