"""Timing: `jacl.benchmark`, what `jacl bench` measures, and the results that both store."""
