"""Networks, training, attribution and faithfulness, on arrays or any source of blocks.

`splits` and `quality` need no torch, so this file imports nothing.
"""
