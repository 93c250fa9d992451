"""Writes a model whose inputs have free axes.

A graph has static shapes. So the model is written at several sizes, which must give the same operators. Each constant
that differs between those files is then replaced by operators that compute it from the shapes of tensors.
"""
