"""Types, errors and the operator wrapper. Nothing here computes."""
