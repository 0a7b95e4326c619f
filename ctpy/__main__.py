"""`python -m ctpy`."""

from ctpy.cli import main

raise SystemExit(main())
