"""Statistics: distance correlation, figures of merit and reweighting."""
