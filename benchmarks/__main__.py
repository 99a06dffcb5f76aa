"""`python -m benchmarks [NAME ...]` prints the table of speed targets, in Markdown."""

import subprocess
import sys
from importlib import import_module
from pathlib import Path

from benchmarks.harness import Row

COLUMNS = ("Work", "Peer", "Peer took", "Ours", "First call", "Ratio", "Target", "Met", "Notes")


def duration(seconds: float | None) -> str:
    if seconds is None:
        return ""
    return f"{seconds * 1000:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s"


def cells(row: Row) -> tuple[str, ...]:
    ratio = "" if row.peer is None else f"{row.peer / row.ours:,.1f}x"
    target = duration(row.target) if row.peer is None or row.target is None else f"{row.target:g}x"
    times = map(duration, (row.peer, row.ours, row.first_call))
    return (
        row.work,
        row.peer_name,
        *times,
        ratio,
        target,
        {True: "yes", False: "**no**", None: ""}[row.met],
        row.note,
    )


def show(line: tuple[str, ...]) -> None:
    print("| " + " | ".join(line) + " |", flush=True)


def main(arguments: list[str]) -> int:
    if arguments[:1] == ["--rows"]:
        for row in import_module(f"benchmarks.bench_{arguments[1]}").rows():
            show(cells(row))
        return 0
    found = sorted(path.stem.removeprefix("bench_") for path in Path(__file__).parent.glob("bench_*.py"))
    show(COLUMNS)
    show(("---",) * len(COLUMNS))
    # A process for each module, so that first calls include their imports.
    command = [sys.executable, "-m", "benchmarks", "--rows"]
    return int(any([subprocess.run([*command, name]).returncode for name in arguments or found]))  # noqa: C419


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
