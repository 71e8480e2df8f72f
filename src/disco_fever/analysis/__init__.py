"""Decorrelation on an analyst's own tables: what the command line and the estimator front."""
