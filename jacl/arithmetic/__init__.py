"""Multipliers, rounding rules and profiles: the only place that rounds."""
