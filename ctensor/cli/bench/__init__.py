"""`ctensor bench`: time a suite of workloads beside PyTorch, NumPy and JAX."""
