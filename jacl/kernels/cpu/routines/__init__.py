"""The generated functions. Each computes a range of rows of one array, so that a schedule can interleave several."""
