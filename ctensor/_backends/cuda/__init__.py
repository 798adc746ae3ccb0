"""NVIDIA GPUs as a back end. Importing this loads neither PyCUDA nor the driver."""
