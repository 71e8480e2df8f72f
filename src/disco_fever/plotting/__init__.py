"""Figures, one module each, drawn from small tables."""
