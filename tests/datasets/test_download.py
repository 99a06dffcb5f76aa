"""Downloads, from a server on this machine that stands in for the publishers."""

import io
import socket
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

import visfa_gpu as vf
from tests.support import needs
from visfa_gpu.datasets import open_university, physionet


def publish_at(monkeypatch, port):
    for module in (open_university, physionet):
        monkeypatch.setattr(module, "PUBLISHER", f"http://127.0.0.1:{port}/")


@pytest.fixture
def publisher(tmp_path, monkeypatch):
    """Serves its `files`, and lists what was `asked` for."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.asked.append(self.path[1:])
            content = server.files.get(self.path[1:])
            self.send_response(404 if content is None else 200)
            self.send_header("Content-Length", len(content or b""))
            self.end_headers()
            self.wfile.write(content or b"")

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.asked = {}, []
        monkeypatch.setenv("VISFA_DATA", str(tmp_path))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        publish_at(monkeypatch, server.server_port)
        thread = threading.Thread(target=server.serve_forever, args=[0.01])
        thread.start()
        yield server
        server.shutdown()
        thread.join()


def challenge_files():
    files = {}
    for died, name in enumerate("ab"):
        record = f"Time,Parameter,Value\n00:00,RecordID,{died}\n48:00,HR,{70 + died}\n".encode()
        packed, member = io.BytesIO(), tarfile.TarInfo(f"set-{name}/{died}.txt")
        member.size = len(record)
        with tarfile.open(fileobj=packed, mode="w:gz") as archive:
            archive.addfile(member, io.BytesIO(record))
        files[f"set-{name}.tar.gz"] = packed.getvalue()
        files[f"Outcomes-{name}.txt"] = f"RecordID,In-hospital_death\n{died},{died}\n".encode()
    return files


def test_oulad(publisher):
    publisher.files[open_university.ARCHIVE] = needs.real_data("oulad/oulad-3-presentations.zip").read_bytes()
    assert vf.datasets.oulad()["value"].sum() == 1_755_935


def test_files_are_fetched_once_with_progress(publisher, monkeypatch):
    from pooch import downloaders

    totals, bar = [], downloaders.tqdm
    monkeypatch.setattr(downloaders, "tqdm", lambda **given: totals.append(given["total"]) or bar(**given))
    publisher.files = challenge_files()
    for _ in range(2):
        assert vf.datasets.physionet2012()["value"].sel(feature="HR", time=47).values.tolist() == [70, 71]
    assert sorted(publisher.asked) == sorted(publisher.files)
    assert sorted(totals) == sorted(map(len, publisher.files.values()))


@pytest.mark.parametrize(
    ("name", "wrong"),
    [
        ("set-b.tar.gz", None),
        ("set-b.tar.gz", challenge_files()["set-b.tar.gz"][:-9]),
        ("set-a.tar.gz", b"<html>Sign in</html>"),
        ("Outcomes-a.txt", b"<html>Sign in</html>"),
    ],
    ids=["absent", "cut short", "a page for an archive", "a page for a table"],
)
def test_a_bad_answer_is_not_kept(publisher, name, wrong):
    publisher.files = {**challenge_files(), name: wrong}
    with pytest.raises(vf.VisfaError, match=f"{name} could not be downloaded"):
        vf.datasets.physionet2012()
    publisher.files = challenge_files()
    assert vf.datasets.physionet2012().sizes["instance"] == 2


@pytest.mark.parametrize("load", ["oulad", "physionet2012"])
def test_offline(publisher, monkeypatch, load):
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        publish_at(monkeypatch, silent.getsockname()[1])
        with pytest.raises(vf.VisfaError, match=r"no connection.*give its path"):
            getattr(vf.datasets, load)()
