"""The kernels of the heavy operators for each platform, and the table that picks among them."""
