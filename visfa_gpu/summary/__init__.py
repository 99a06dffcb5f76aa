"""Summaries of attributions for whole classes, computed on any source of blocks."""
