"""What turns a jet into a score: one module a kind, each with ``fit(job, **settings)``."""
