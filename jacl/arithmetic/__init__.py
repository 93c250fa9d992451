"""The only place that rounds: scalar operations on `values`, the `steps` built from them, and whole `rules`.

Nothing here knows which runtime uses which rule. `jacl.profiles` makes that choice.
"""
