"""The growing neural gas: a graph of prototypes that takes the shape of a table."""

from visfa_gpu.gng.estimator import GNG

__all__ = ["GNG"]
