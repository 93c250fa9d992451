"""The parts of bench/language_models.py."""
