"""What every tagger and method shares: jobs, the training loop, models and their storage."""
