"""The page that `visfa serve` and `visfa demo` serve."""

import asyncio
import gc
import html
import json
import os

import ipywidgets

from visfa_gpu.widgets.base import sentence_for
from visfa_gpu.widgets.start.page import start

# Long enough for the kernel to say that the cell has ended.
AFTER_THE_CELL = 0.05


def _dashboard(study: str) -> ipywidgets.DOMWidget:
    # Imports make many objects that last, and searching them for garbage is slow.
    gc.disable()
    try:
        from visfa_gpu.widgets.dashboard import explore

        return explore(study, run=os.environ.get("VISFA_RUN") or None)
    except Exception as error:  # The study may have been moved, and no cell is left to show a traceback.
        return ipywidgets.HTML(
            f'<p role="alert" class="visfa-refusal">{html.escape(sentence_for(error))}</p>'
        )
    finally:
        gc.freeze()
        gc.enable()


def page() -> ipywidgets.DOMWidget:
    """The dashboard of the study in VISFA_STUDY, or else the start page with the JSON in VISFA_START."""
    if not (study := os.environ.get("VISFA_STUDY")):
        return start(**json.loads(os.environ.get("VISFA_START") or "{}"))
    # The browser starts on the page's scripts only once this cell ends, so the slow imports come after it.
    box = ipywidgets.VBox(layout={"display": "block", "overflow": "visible"})
    asyncio.get_running_loop().call_later(
        AFTER_THE_CELL, lambda: box.set_trait("children", [_dashboard(study)])
    )
    return box
