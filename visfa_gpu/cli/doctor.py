"""`visfa doctor`: which device each stage uses, and whether the GPU's results are right."""

import typer

from visfa_gpu.cli.options import DeviceName
from visfa_gpu.cli.tables import print_table


def doctor(device: DeviceName = "auto") -> None:
    """Show which device each stage uses and why, and check the GPU's results against the CPU's."""
    from visfa_gpu import parity

    print_table(["stage", "device", "why"], parity.stages(device))
    checks = list(parity.compare(device))
    if not checks:
        typer.echo("\nEverything runs on the CPU, so there is no GPU result to check.")
        return
    typer.echo()
    print_table(["check", "GPU against CPU", "detail"], ((c.name, c.verdict, c.detail) for c in checks))
    if not all(check.agrees for check in checks):
        typer.echo("\nSet VISFA_DEVICE=cpu until this is put right.", err=True)
        raise typer.Exit(1)
