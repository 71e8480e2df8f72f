"""Decorrelate classifiers with an exact O(n log n) distance-correlation loss."""

__version__ = "0.1.0"
