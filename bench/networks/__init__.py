"""Whole networks with random weights: traced and quantized, or written as operators."""
