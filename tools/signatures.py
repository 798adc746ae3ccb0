"""Reading and writing out signatures, for the stubs, the reference and the pinned interface."""

from inspect import Parameter

STARS = {Parameter.VAR_POSITIONAL: "*", Parameter.VAR_KEYWORD: "**"}


def is_ours(thing):
    return str(getattr(thing, "__module__", "")).startswith(("ctensor", "torch"))


def overloads(thing):
    """The thing itself and, if it spells an op, the declaration of each other way to call that."""
    yield thing
    op = getattr(thing, "op", None)
    while op := getattr(op, "next_overload", None):
        yield op.declaration


def parameter_texts(parameters, suffix_of):
    """Each as a `def` has it, with any bare `*`. `suffix_of(parameter)` follows its name."""
    kinds = [each.kind for each in parameters]
    texts = [f"{STARS.get(each.kind, '')}{each.name}{suffix_of(each)}" for each in parameters]
    if Parameter.KEYWORD_ONLY in kinds and Parameter.VAR_POSITIONAL not in kinds:
        texts.insert(kinds.index(Parameter.KEYWORD_ONLY), "*")
    return texts
