"""Handing freed memory back to the system."""

import ctypes
import platform


def trim() -> None:
    """glibc keeps what each thread frees, which adds up to gigabytes over a few large passes."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
