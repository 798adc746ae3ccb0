"""The largest graphs and texts that are accepted. They bound time, memory and recursion."""

MAX_CHARACTERS = 32_000_000
MAX_NODES = 200_000
MAX_ITEMS = 100_000  # in one comma-separated list
MAX_BLOCK_DEPTH = 100
MAX_NESTING = 32  # of a type, of an attribute's lists, or of the tuples that a run builds
MAX_RANK = 64
MAX_DIGITS = 100

# The parser stops at these two before it has a graph, and the checker finds them in a built one.
TOO_MANY_NODES = f"the graph has more than the limit of {MAX_NODES:,} nodes"
BLOCKS_TOO_DEEP = f"blocks are nested beyond the limit of {MAX_BLOCK_DEPTH} levels"
