from thyroid_dl.cli import main

raise SystemExit(main())
