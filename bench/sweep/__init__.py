"""The sweep: every public operator in each of its dtypes, on a small and a large input, beside its fastest peer."""
