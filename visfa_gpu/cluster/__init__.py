"""Clustering sequences with NULLs: linkage, stratified sampling, NoRCE and k-means."""

from visfa_gpu.cluster.flat import agglomerate, kmeans
from visfa_gpu.cluster.hierarchy import linkage
from visfa_gpu.cluster.norce import NoRCE
from visfa_gpu.cluster.sampling import stratified_sample

__all__ = ["NoRCE", "agglomerate", "kmeans", "linkage", "stratified_sample"]
