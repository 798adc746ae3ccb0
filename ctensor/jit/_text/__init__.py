"""The IR as text, in the format that PyTorch prints."""
