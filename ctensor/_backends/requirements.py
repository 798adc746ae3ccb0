"""The errors of the checks that kernels make. A kernel reports a failed one by its number."""

ERRORS: list[tuple[type[Exception], str]] = []


def number_of(error: type[Exception], message: str) -> int:
    if (error, message) not in ERRORS:
        ERRORS.append((error, message))
    return ERRORS.index((error, message))
