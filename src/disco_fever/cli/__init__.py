"""The ``disco-fever`` command."""
