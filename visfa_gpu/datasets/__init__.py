"""Public data sets as tensors, and a simulated cohort."""

from visfa_gpu.datasets.simulated import planted_patterns, synthetic

__all__ = ["planted_patterns", "synthetic"]
