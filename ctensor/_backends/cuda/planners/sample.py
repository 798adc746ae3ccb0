"""Distributions with a parameter for each element, and their slopes."""

from __future__ import annotations

import functools

from ctensor import dtypes
from ctensor._backends.cuda.plan import FLOATS, Launch, Request, Word, blocks_for, plans
from ctensor._backends.cuda.planners.layout import operands_of
from ctensor._backends.cuda.planners.random import STREAMS

THREADS = 128


def _plan_draw(sampler: str, request: Request) -> list[Launch]:
    out, *parameters = operands_of(request)
    kernel = f"sample::draw<samplers::{sampler}, {out.c_type}>"
    words: list[Word] = [out.data, parameters[0].data, parameters[-1].data, out.numel, *STREAMS]
    return [Launch(kernel, (blocks_for(out.numel, THREADS),), (THREADS,), words)]


def _plan_slopes(distribution: str, request: Request) -> list[Launch]:
    operands = operands_of(request)
    kernel, count = f"sample::find_slopes<sample_slopes::{distribution}>", operands[0].numel
    words: list[Word] = [*(operand.data for operand in operands), count]
    return [Launch(kernel, (blocks_for(count, THREADS),), (THREADS,), words)]


for _name in "Poisson", "Binomial", "Gamma":
    plans(_name.lower(), FLOATS)(functools.partial(_plan_draw, _name))
for _name in "Gamma", "Beta":
    plans(f"{_name.lower()}_slope", [dtypes.float64])(functools.partial(_plan_slopes, _name))
