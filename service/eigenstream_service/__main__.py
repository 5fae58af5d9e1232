"""`python -m eigenstream_service` is the `eigenstream` command."""

import sys

from eigenstream_service.cli import main

sys.exit(main())
