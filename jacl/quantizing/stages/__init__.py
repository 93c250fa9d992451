"""The steps of quantizing a network. Each is a function from a `Recipe` to a `Recipe`, and `pipeline.py` lists them."""
