"""Sources of blocks of instances, and the one driver that maps and merges over them."""

from visfa_gpu.blocks.driver import map_blocks, reduce_blocks, take_rows
from visfa_gpu.blocks.kept import Kept
from visfa_gpu.blocks.progress import progress_bar, reporting_to
from visfa_gpu.blocks.source import Block, Derived, Source, block_rows, read_rows

__all__ = [
    "Block",
    "Derived",
    "Kept",
    "Source",
    "block_rows",
    "map_blocks",
    "progress_bar",
    "read_rows",
    "reduce_blocks",
    "reporting_to",
    "take_rows",
]
