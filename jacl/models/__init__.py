"""Reading `.tflite` files and running them through the public operators."""
