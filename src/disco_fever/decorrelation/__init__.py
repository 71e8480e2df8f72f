"""Decorrelation methods: one module a method, each with ``fit(job, **options)``."""
