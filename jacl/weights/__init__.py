"""int8 and int4 weights in any JAX function: choosing and rounding them, and running the function on them."""
