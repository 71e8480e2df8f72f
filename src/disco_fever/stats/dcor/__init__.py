"""Squared distance correlation and its gradient: one formula over three kinds of sum."""
