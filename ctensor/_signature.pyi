traced_number: type | None

class Signature:
    name: str
    parameters: tuple[str, ...]
    keyword_only: tuple[str, ...]
