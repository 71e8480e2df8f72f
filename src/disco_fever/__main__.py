"""``python -m disco_fever`` is the ``disco-fever`` command."""

import sys

from disco_fever.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
