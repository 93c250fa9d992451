"""Mosaic GPU kernels for 8-bit layers, with the bias, the zero points and the output stage fused in."""
