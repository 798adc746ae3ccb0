"""Every public function, method and attribute, and a good call of each from which to stray."""

import inspect

import ctensor as ct
from op_samples import ENTRIES
from op_samples.hostile_values import kinds_in
from op_samples.table import Sample

NAMESPACES = {
    "": ct,
    "Tensor.": ct.Tensor,
    "Generator.": ct.Generator,
    "UntypedStorage.": ct.UntypedStorage,
    "nn.functional.": ct.nn.functional,
    "nn.init.": ct.nn.init,
    "linalg.": ct.linalg,
    "special.": ct.special,
    "sparse.": ct.sparse,
}
LEFT_OUT = {
    "from_blob": "it trusts a raw address, as its docstring warns",
    "load": "tests/fuzz gives it files",
    "save": "it would write files",
    "UntypedStorage.from_file": "it would open files",
}
OPTIONS = {
    "dtype": "DType", "device": "str", "layout": "Layout", "requires_grad": "bool", "out": "Tensor",
}  # fmt: skip


def accessor(name):
    def use_attribute(self: "Tensor", value: "Any" = None):  # noqa: F821
        return getattr(self, name) if value is None else setattr(self, name, value)

    return use_attribute


def public_functions():
    found = {}
    for prefix, namespace in NAMESPACES.items():
        is_class = isinstance(namespace, type)
        for name in dir(namespace):
            member = getattr(namespace, name, None)
            is_special = is_class and name.endswith("__") and member is not getattr(object, name, 0)
            if name.startswith("_") and not is_special:
                continue
            if callable(member):
                found[prefix + name] = member
            elif namespace is ct.Tensor and inspect.isdatadescriptor(member):
                found[prefix + name] = accessor(name)
    return {name: member for name, member in found.items() if name not in LEFT_OUT}


def parameters_of(function):
    try:
        return list(inspect.signature(function).parameters.values())
    except ValueError:
        return parameters_of(lambda *arguments: None)


def annotation_of(parameter, path):
    if parameter.name == "self":
        return path.partition(".")[0]
    annotation = parameter.annotation
    if annotation is parameter.empty or annotation == "object":
        return "Any"
    return annotation if isinstance(annotation, str) else inspect.formatannotation(annotation)


def ones(*shape):
    return ct.ones(shape, dtype=ct.float64)


def tracked(*shape):
    return ones(*shape).requires_grad_().clone()


def images(dims):
    return tracked(2, 2, *[4] * dims)


def places(*shape):
    return ct.zeros(shape, dtype=ct.int64)


def plausible(annotation):
    values = {
        **dict.fromkeys(["Tensor", "Operand", "Any"], lambda: tracked(3, 3)),
        "Tensors": lambda: [tracked(3, 3)],
        "bool": lambda: True,
        "Shape": lambda: (3, 3),
        "DType": lambda: ct.float32,
        "Generator": ct.Generator,
        "UntypedStorage": lambda: ones(3).untyped_storage(),
    }
    return values.get(kinds_in(annotation)[0], lambda: 1)()


# Arguments that no sample gives, and that the annotations do not tell.
GOOD_ARGUMENTS = {
    "arange": lambda: (0, 5, 1),
    "randint_like": lambda: (ones(3), 3),
    "linspace logspace": lambda: (0, 1, 5),
    "randint": lambda: (0, 3, (2, 2)),
    "normal": lambda: (ones(3), ones(3)),
    "fill clamp_": lambda: (ones(3), 1),
    "from_numpy from_dlpack": lambda: (ones(3).numpy(),),
    "frombuffer": lambda: (bytearray(24),),
    "set_rng_state": lambda: (ct.get_rng_state(),),
    "set_state": lambda: (ct.Generator(), ct.get_rng_state()),
    "__setstate__": lambda: (ct.Generator(), ct.Generator().__getstate__()),
    "sparse_coo_tensor": lambda: (places(2, 3), tracked(3), (3, 4)),
    "coalesce indices values is_coalesced sum": lambda: (tracked(3, 4).to_sparse(),),
    "sparse_mask": lambda: (tracked(3, 4), ones(3, 4).to_sparse()),
    "item is_nonzero backward __bool__ __int__ __float__": lambda: (tracked(),),
    "numpy t_ squeeze_ __array__ __dlpack__": lambda: (ones(3, 1),),
    "__index__ one_hot": lambda: (places(),),
    "__format__": lambda: (ones(), ".2f"),
    "__deepcopy__": lambda: (ones(3), {}),
    "apply_": lambda: (ones(3), abs),
    "register_hook register_post_accumulate_grad_hook": lambda: (ones(3).requires_grad_(), abs),
    "as_subclass": lambda: (ones(3), ct.nn.Parameter),
    "as_strided_": lambda: (ones(3, 4), (2, 2), (1, 2), 1),
    "set_": lambda: (ones(3), ones(12).untyped_storage(), 1, (2, 2), (1, 2)),
    "resize_ unsqueeze_": lambda: (ones(3, 4), 2),
    "resize_as_": lambda: (ones(3), ones(3, 4)),
    "transpose_ swapaxes_ swapdims_ threshold_": lambda: (ones(3, 4), 0, 1),
    "embedding_bag": lambda: (places(4), tracked(3, 4), ct.tensor([0, 2])),
    "adaptive_max_pool2d upsample upsample_bilinear upsample_nearest": lambda: (images(2), 2),
    "adaptive_avg_pool3d adaptive_max_pool3d": lambda: (images(3), 2),
    "lp_pool2d lp_pool3d": lambda: (images(2), 2, 2),
    "max_unpool2d max_unpool3d": lambda: (images(2), images(2).long(), 2),
    "dirac_": lambda: (images(2),),
    "multi_head_attention_forward": lambda: (
        *[tracked(3, 2, 4)] * 3, 4, 2, ones(12, 4), None, None, None, False, 0.0, ones(4, 4), None
    ),
}  # fmt: skip
GOOD_BY_NAME = {name: make for names, make in GOOD_ARGUMENTS.items() for name in names.split()}


def good_call(path, parameters, rng):
    """From the table of samples if it has this function, and else from the annotations."""
    if entries := [entry for entry in ENTRIES if entry.name == path]:
        entry = rng.choice(entries)
        sample = Sample(entry, *map(rng.choice, (entry.calls, entry.dtypes, entry.layouts)))
        args, kwargs = sample.arguments(ct, [x.requires_grad_().clone() for x in sample.inputs(ct)])
        return list(args), dict(kwargs)
    required = [p for p in parameters if p.default is p.empty and p.kind is not p.VAR_KEYWORD]
    args, kwargs = [], {}
    for parameter in required:
        value = plausible(annotation_of(parameter, path))
        if parameter.kind is parameter.KEYWORD_ONLY:
            kwargs[parameter.name] = value
        else:
            args.append(value)
    make = GOOD_BY_NAME.get(path.rpartition(".")[2])
    return list(make()) if make else args, kwargs


def hostile_call(path, parameters, hostile):
    """A good call with up to three arguments spoiled, and a description of those."""
    rng, changes = hostile.rng, {}
    args, kwargs = good_call(path, parameters, rng)
    # Whoever asks for 2^62 iterations gets them, until Ctrl-C.
    choices = [parameter for parameter in parameters if parameter.name != "niter"]
    for parameter in rng.choices(choices, k=rng.randint(1, 3)) if choices else ():
        name, annotation = parameter.name, annotation_of(parameter, path)
        place = parameters.index(parameter)
        if parameter.kind is parameter.VAR_KEYWORD:
            name, annotation = rng.choice(list(OPTIONS.items()))
        changes[name], value = hostile.value(annotation)
        if parameter.kind is parameter.VAR_POSITIONAL:
            args.insert(rng.randint(place, max(place, len(args))), value)
            del args[place + rng.randint(1, 3) :]
        elif parameter.kind < parameter.VAR_POSITIONAL and place < len(args):
            args[place] = value
        else:
            kwargs[name] = value
    return args, kwargs, changes
