"""Whole programs that use jacl. Run one from the repository's root: `python -m examples.NAME`."""
