"""The messages of the checks that kernels make. A kernel reports a failed one by its number."""

MESSAGES: list[str] = []


def number_of(message: str) -> int:
    if message not in MESSAGES:
        MESSAGES.append(message)
    return MESSAGES.index(message)
