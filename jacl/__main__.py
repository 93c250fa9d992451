"""Runs the `jacl` command as `python -m jacl`."""

from jacl.cli import main

if __name__ == "__main__":
    raise SystemExit(main())
