"""How floats, strings and names are written, exactly, and read back."""

import math
import re
import struct

VALUE_NAME = re.compile(r'[^\s%,():="#]+')
WORD = re.compile(r"[^\W\d][\w.]*")
KIND = re.compile(r"\w+::[\w.]+")
TYPE_NAME = re.compile(rf"{WORD.pattern}(?:<[\w.]+>)?")
STRING = re.compile(r'"([^"\\\n]*+(?:\\.[^"\\\n]*+)*+)"')
NUMBER = re.compile(
    r"[-+]?(?:(?:[0-9]++\.?+[0-9]*+|\.[0-9]++)(?:[eE][-+]?[0-9]++)?"
    r"|inf\b|nan\b(?:\(0x[0-9a-f]{1,13}\))?)"
)

_FRACTION_MASK = (1 << 52) - 1
_QUIET_NAN = 1 << 51
_ESCAPES = dict(zip("\\\"'\a\b\f\n\r\t\v", "\\\"'abfnrtv", strict=True))
_UNESCAPED = {letter.encode(): character.encode() for character, letter in _ESCAPES.items()}
# PyTorch takes the octal digits of a signed byte, so above 127 they fall below "0".
_ESCAPE = re.compile(rb"\\(?:([.-3][)-7]{2})|.)")


def float_text(number: float) -> str:
    if math.isnan(number):
        fraction = struct.unpack("Q", struct.pack("d", number))[0] & _FRACTION_MASK
        sign = "-" if math.copysign(1, number) < 0 else ""
        return f"{sign}nan" if fraction == _QUIET_NAN else f"{sign}nan({fraction:#x})"
    text = f"{number:.17g}"
    return f"{text}." if text.lstrip("-").isdigit() else text


def number_from(text: str) -> int | float:
    """The value of a match of `NUMBER`."""
    if text.lstrip("+-").isdigit():
        return int(text)
    if text.endswith(")"):
        fraction = int(text[text.index("(") + 1 : -1], 16) or _QUIET_NAN
        bits = text.startswith("-") << 63 | 0x7FF << 52 | fraction
        return float(struct.unpack("d", struct.pack("Q", bits))[0])
    if math.isinf(float(text)) and not text.endswith("inf"):
        raise ValueError(f"{text} is too large for a float")
    return float(text)


def _escaped(character: str) -> str:
    if character in _ESCAPES:
        return f"\\{_ESCAPES[character]}"
    if character.isprintable():
        return character
    return "".join(f"\\{byte:03o}" for byte in character.encode(errors="surrogatepass"))


def quoted(text: str) -> str:
    return f'"{"".join(map(_escaped, text))}"'


def _unescaped(escape: re.Match[bytes]) -> bytes:
    if escape[1]:
        high, middle, low = (digit - ord("0") for digit in escape[1])
        return bytes([(64 * high + 8 * middle + low) % 256])
    if escape[0][1:] not in _UNESCAPED:
        raise ValueError(f"unknown escape {escape[0].decode(errors='replace')} in a string")
    return _UNESCAPED[escape[0][1:]]


def unquoted(body: str) -> str:
    """The string whose text between the quotes is `body`."""
    data = _ESCAPE.sub(_unescaped, body.encode(errors="surrogatepass"))
    return data.decode(errors="surrogatepass")


def name_text(name: str, plain: re.Pattern[str]) -> str:
    """A name as it is if it has the `plain` form, and otherwise in quotes."""
    return name if plain.fullmatch(name) and name.isprintable() else quoted(name)
