"""What the explorers stand on: the wire, the worker and CSV files."""

import csv
import io
import json
import threading

import numpy as np
import pandas as pd

from visfa_gpu.widgets.base import LiveWidget
from visfa_gpu.widgets.spreadsheet import csv_bytes
from visfa_gpu.widgets.wire import pack


def test_arrays_travel_as_buffers_and_the_rest_as_strict_json():
    payload = {"rows": [{"values": np.arange(6).reshape(2, 3).T}], "gap": np.float32("nan")}
    envelope, buffers = pack("topic", payload)
    assert json.loads(json.dumps(envelope, allow_nan=False)) == {
        "topic": "topic",
        "payload": {"rows": [{"values": None}], "gap": None},
        "arrays": [{"path": ["rows", 0, "values"], "dtype": "float64"}],
    }
    assert np.frombuffer(buffers[0]).tolist() == [0, 3, 1, 4, 2, 5]


def test_no_text_in_a_csv_file_starts_a_formula_and_numbers_stay_numbers():
    texts = ["=1+1", "+1", "-1", "@x", " =1", "\t=1"]
    table = pd.DataFrame({"=name": texts, "kind": pd.Categorical(texts), "n": -1.5}, index=texts)
    header, *rows = csv.reader(io.StringIO(csv_bytes(table).decode("utf-8-sig")))
    assert header == ["index", "'=name", "kind", "n"]
    assert rows == [[f"'{text}"] * 3 + ["-1.5"] for text in texts]


def test_a_replaced_job_publishes_nothing_and_one_that_waited_never_runs():
    widget, started, gate, ran = LiveWidget(), threading.Event(), threading.Event(), []

    def work(name):
        def run(job):
            ran.append(name)
            started.set()
            gate.wait()
            widget.publish(name, "answer", job)

        return run

    widget.submit("view", work("old"))
    started.wait()
    widget.submit("view", work("passed over"))
    widget.submit("view", work("new"))
    gate.set()
    widget.wait()
    assert ran == ["old", "new"]
    assert (widget.latest("old"), widget.latest("new")) == (None, "answer")
    assert widget.latest("status/view")["state"] == "done"
    widget.close()
