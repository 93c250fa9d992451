"""Types, errors and the operator wrapper. It knows no operator."""
