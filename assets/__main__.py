"""`python -m assets` is the `scanpath3d` command."""

from assets.cli import main

raise SystemExit(main())
