"""How far a compressed file may grow. Real data shrinks a few times, and a bomb a thousandfold."""

_MOST_GROWTH = 20
_HARMLESS_BYTES = 1 << 26


def grows_like_a_bomb(packed: int, unpacked: int, harmless: int = _HARMLESS_BYTES) -> bool:
    return unpacked > max(harmless, _MOST_GROWTH * packed)
