"""The largest graphs and texts that are accepted. They bound time, memory and recursion."""

MAX_CHARACTERS = 32_000_000
MAX_NODES = 200_000
MAX_ITEMS = 100_000  # in one comma-separated list
MAX_BLOCK_DEPTH = 100
MAX_NESTING = 32  # of a type, or of an attribute's lists
MAX_RANK = 64
MAX_DIGITS = 100
