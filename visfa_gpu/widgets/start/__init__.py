"""The start page, which leads from a file or an example to an explorer."""

from visfa_gpu.widgets.start.page import Start, start

__all__ = ["Start", "start"]
