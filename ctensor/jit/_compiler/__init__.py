"""`jit.compile`: run a step once, note the kernels that it launches, and launch them again.

step.py       the compiled function: its cache, and when it captures, replays or runs eagerly
capture.py    one run of the step, with three things listening:
  recorder.py   kernels and the memory that they use, which make the tape of tape.py
  state.py      the tensors that the step found in place, and their gradients
  modules.py    the attributes of modules, and optimizers.py those of optimizers and schedulers
variables.py  the variables, attributes and items (links.py) by which the step found them
conclusion.py what the capture took for granted and what it leaves behind (assumptions.py)
passes/       each turns a tape into a better one; listing.py shows any of them as a Graph
_guards.pyx   whether a capture still holds; _program.pyx launches its kernels; plan.py joins the two
"""
