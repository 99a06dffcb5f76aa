"""Arguments that several commands share."""

import os
from typing import Annotated

import typer


def _use_scheduler(address: str | None) -> None:
    # Through the environment, so that a server's kernels use it too.
    if address:
        from visfa_gpu.blocks.remote import active_client

        os.environ["VISFA_SCHEDULER"] = address
        active_client()


StudyPath = Annotated[str, typer.Argument(metavar="STUDY", help="The study's folder.", show_default=False)]
RunName = Annotated[str | None, typer.Option(help="The run's name.", show_default="the newest")]
DeviceName = Annotated[str, typer.Option(help="auto, cpu or cuda.")]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", callback=_use_scheduler, help="Work on this Dask cluster.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, for scripts.")]

Port = Annotated[
    int | None, typer.Option(min=0, max=65535, help="0 takes any free port.", show_default=False)
]
Browser = Annotated[bool, typer.Option(help="Open the page in a browser.")]
Host = Annotated[str, typer.Option(help="The address to listen on. Only this machine reaches the default.")]
Prefix = Annotated[str, typer.Option(help="The path that a proxy serves the pages under.")]
MaxKernels = Annotated[int, typer.Option(min=1, help="How many pages can be open at once.")]
