"""The public operators: one module for each operator or small family."""
