"""One module of planners for each family of kernels. Importing this registers them all."""
