"""Records results of the real Arm Compute Library, which the tests compare with."""
