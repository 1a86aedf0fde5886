"""`python -m scanpath3d` is the `scanpath3d` command."""

from scanpath3d.assets.cli import main

raise SystemExit(main())
