"""The page that `visfa serve` and `visfa demo` serve."""

import html
import json
import os

import ipywidgets

from visfa_gpu.errors import VisfaError
from visfa_gpu.widgets.start.page import start


def page() -> ipywidgets.DOMWidget:
    """The dashboard of the study in VISFA_STUDY, or else the start page with the JSON in VISFA_START."""
    if not (study := os.environ.get("VISFA_STUDY")):
        return start(**json.loads(os.environ.get("VISFA_START") or "{}"))
    from visfa_gpu.widgets.dashboard import explore

    try:
        return explore(study, run=os.environ.get("VISFA_RUN") or None)
    except VisfaError as error:  # The study may have been moved since the server started.
        return ipywidgets.HTML(f'<p role="alert" class="visfa-refusal">{html.escape(str(error))}</p>')
