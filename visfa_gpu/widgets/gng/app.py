"""The page that `visfa gng` and `visfa demo` serve."""

import html
import json
import os

import ipywidgets
import pandas as pd

from visfa_gpu.errors import VisfaError
from visfa_gpu.widgets.gng.explorer import VisualGNG


def example_table() -> pd.DataFrame:
    from sklearn.datasets import load_breast_cancer

    bundle = load_breast_cancer(as_frame=True)
    table = bundle.data.copy()
    table.insert(0, "diagnosis", bundle.target_names[bundle.target])
    table.attrs["title"] = "Breast cancer, Wisconsin"
    return table


def page() -> ipywidgets.DOMWidget:
    """The explorer on the arguments in VISFA_GNG, which is JSON, or else on an example table."""
    arguments = json.loads(os.environ.get("VISFA_GNG") or "{}") or {
        "table": example_table(),
        "label": "diagnosis",
    }
    try:
        return VisualGNG(**arguments)
    except VisfaError as error:  # The file may have changed since the server started.
        style = "margin: 32px; color: #d0453c; font-size: 15px"
        return ipywidgets.HTML(f'<p role="alert" style="{style}">{html.escape(str(error))}</p>')
