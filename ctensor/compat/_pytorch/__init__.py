"""Modules that only the `torch` namespace has. Each hides any module of ctensor's of its name."""
