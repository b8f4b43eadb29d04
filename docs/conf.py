"""Sphinx's settings. Build the manual with tox -e docs."""

import os
from pathlib import Path

project = "sklearn-gsm"
extensions = ["myst_parser", "numpydoc", "sphinx.ext.autosummary", "sphinx_gallery.gen_gallery"]
html_theme = "furo"
html_title = project
exclude_patterns = ["_build", "_templates"]
templates_path = ["_templates"]
myst_heading_anchors = 3
numpydoc_show_class_members = False
suppress_warnings = ["config.cache"]  # The gallery's settings hold a function.

FILES = {
    "airports": ["usa_airports_labels.txt", "usa_airports_edges.txt"],
    "grid_search": ["cora.npz"],
    "memory_size": ["../tables/counties_nodes.csv.gz", "../tables/counties_edges.csv.gz"],
    "twitch": ["twitch_en_nodes.csv", "twitch_en_edges.csv"],
}
DATA = os.environ.get("SKLEARN_GSM_DATA")
# These two start processes that import the script again, which the gallery does not allow.
NOT_RUN = ["dask_search", "distributed_fit", *([] if DATA else FILES)]
if DATA and not Path(DATA, "../tables").exists():
    NOT_RUN.append("memory_size")


def arguments(_, script):
    return [str(Path(DATA, name)) for name in FILES.get(Path(script["src_file"]).stem, [])]


sphinx_gallery_conf = {
    "examples_dirs": "../examples",
    "gallery_dirs": "gallery",
    "filename_pattern": rf"[\\/](?!{'|'.join(NOT_RUN)})\w+\.py$",
    "reset_argv": arguments,
    "download_all_examples": False,
    "within_subsection_order": "FileNameSortKey",
}
