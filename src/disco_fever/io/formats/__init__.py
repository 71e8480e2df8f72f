"""Table formats: one module each, with a ``Reader`` and ``write(path, key, chunks)``."""
