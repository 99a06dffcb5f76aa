"""Public data sets as tensors, and a simulated cohort."""

from visfa_gpu.datasets.mimic_stays import mimic
from visfa_gpu.datasets.open_university import oulad
from visfa_gpu.datasets.physionet import physionet2012
from visfa_gpu.datasets.simulated import planted_patterns, synthetic

__all__ = ["mimic", "oulad", "physionet2012", "planted_patterns", "synthetic"]
