"""Kernels in plain XLA operations. They serve every device, derivatives and export."""
