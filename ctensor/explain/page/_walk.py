"""Stepping through a backward pass, and keeping what the page shows of it. `pass.js` reads this."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

from ctensor._core import Tensor
from ctensor._fused import FusedNode
from ctensor._history import AccumulateGrad
from ctensor._node import Node
from ctensor._source_lines import users_line
from ctensor.autograd._engine import BackwardPass, GraphRoot
from ctensor.explain._description import Edge, describe, number_nodes
from ctensor.explain._names import Namer
from ctensor.explain._nodes import edge_rules, has_hooks, name_of
from ctensor.explain._recording import unwatched
from ctensor.explain._steps import Step, drive
from ctensor.explain.page._drawing import draw
from ctensor.explain.page._formulas import Formula, Return, formula, overhear
from ctensor.explain.page._memory import Ledger, buffers_in
from ctensor.explain.page._sources import Sources, short_name
from ctensor.explain.page._values import MOST_LISTED, label_of, shown

MOST_STEPS, MOST_EDGES = 1000, 2000

Data = dict[str, Any]


class Pass(NamedTuple):
    """A pass that has not started, and what it was made from."""

    engine: BackwardPass
    root: GraphRoot
    create_graph: bool
    accumulates: bool


class Walk:
    def __init__(self, caught: Pass) -> None:
        self.engine, root, self.create_graph, self.accumulates = caught
        self.numbers = number_nodes(root)
        self.description = describe(root)
        self.ledger = Ledger(self.numbers)

    def data(self) -> Data | None:
        """Run the pass, as far as the page has room. None means that no node had to run."""
        sources = Sources()
        line = sources.refer_to(users_line())
        self.engine.run(1)
        start = self.state()
        ran = dict(self.steps())
        if not ran:
            return None
        for step in ran.values():
            step["rules"] = list(_worth_showing(step["rules"], ran))
        labels = {number: _labels(step) for number, step in ran.items()}
        return draw(self.description, labels, sources) | {
            "line": line,
            "accumulates": self.accumulates,
            "node_count": len(self.numbers),
            "is_cut": bool(self.engine.ready_nodes()),
            "most_listed": MOST_LISTED,
            "start": start,
            "steps": list(ran.values()),
            "sources": sources.excerpts(),
        }

    def steps(self) -> Iterator[tuple[int, Data]]:
        steps = drive(self.engine, self.numbers, Namer({}, ()), self.create_graph)
        vertices = self.description.vertices.values()
        arrivals = Counter(edge.target for vertex in vertices for edge in vertex.edges)
        ready, edges = self.engine.ready_nodes(), 0
        for _ in range(MOST_STEPS):
            if not ready or (edges := edges + arrivals[self.numbers[ready[0]]]) > MOST_EDGES:
                return
            rules = [function for _, function in edge_rules(ready[0], self.create_graph)]
            # Here the "rule" is the op's definition, whose value is not a gradient.
            is_definition = self.create_graph and isinstance(ready[0], FusedNode)
            step, returns = overhear(rules, steps.__next__)
            with unwatched():
                data = self.step(step, [None] * len(rules) if is_definition else returns)
            ready = list(step.ready)
            yield step.number, data

    def state(self) -> Data:
        ready = self.engine.ready_nodes()
        queue = [(self.numbers[node], name_of(node)) for node in ready[:MOST_LISTED]]
        return {"queue": queue, "queue_length": len(ready), "held": self.ledger.held}

    def step(self, step: Step, returns: list[Return | None]) -> Data:
        self.ledger.update(step.node)
        saved = [(name, x) for name, x in step.saved.items() if buffers_in(x) or name in step.freed]
        return self.state() | {
            "incoming": [shown(grad) for grad in step.incoming[:MOST_LISTED]],
            "output_count": len(step.incoming),
            "rules": self.rules(step, returns),
            "saved": [(name, shown(x), name in step.freed) for name, x in saved[:MOST_LISTED]],
            "saved_count": len(saved),
            "has_hooks": has_hooks(step.node),
            "result": self.result(step),
        }

    def rules(self, step: Step, returns: list[Return | None]) -> list[Data]:
        """Each with what it `sends`. One that answers for several edges at once is given once."""
        rules: list[Data] = []
        for edge in self.description.vertices[step.number].edges:
            rule, ended = step.rules[edge.place], returns[edge.place]
            found = formula(rule, ended, step.node, edge.place) if ended else None
            is_shared = found is None or isinstance(found.value, tuple | list)
            if not (is_shared and rules and rules[-1]["source"] == rule.source):
                rules.append(
                    {
                        "terms": list(self.terms(step.node, found)) if found else [],
                        "source": rule.source,
                        "where": rule.file and f"{short_name(rule.file)}:{rule.line}",
                        "sends": [],
                    }
                )
            rules[-1]["sends"].append(self.send(step, edge, found.value if found else None))
        return rules

    def terms(self, node: Node, found: Formula) -> Iterator[Data]:
        for place, text in enumerate(found.pieces):
            if place % 2:
                value = found.values[text]
                is_gradient = text.partition("[")[0] in found.gradients
                is_saved = set(buffers_in(value)) <= set(self.ledger.buffers[node])
                role = "gradient" if is_gradient else "saved" if is_saved else "local"
                yield {"text": text, "value": shown(value), "role": role}
            elif text:
                yield {"text": text}

    def send(self, step: Step, edge: Edge, answer: object) -> Data:
        """`answer` is the rule's own, which the engine may have had to fit to the input's shape."""
        sent = step.outgoing[edge.place]
        was_fitted = isinstance(answer, Tensor) and sent is not None and answer.shape != sent.shape
        receiver = self.description.vertices[edge.target].outputs[edge.output]
        return {
            "place": edge.place,
            "target": edge.target,
            "parameter": step.rules[edge.place].parameter,
            "variable": receiver and receiver.name,
            "answer": shown(answer) if was_fitted else None,
            "gradient": shown(sent),
        }

    def result(self, step: Step) -> Data | None:
        """What the user gets from this node: a leaf's `.grad`, or a result of `autograd.grad`."""
        if self.accumulates:
            return shown(step.node.variable.grad) if isinstance(step.node, AccumulateGrad) else None
        if step.node not in self.engine.captured:
            return None
        return shown(step.incoming[0] if len(step.incoming) == 1 else step.incoming)


def _worth_showing(rules: list[Data], ran: Collection[int]) -> Iterator[Data]:
    """Leave out the edges that a pass for only some gradients skipped, and most that leave the page."""
    for rule in rules:
        sends = [x for x in rule["sends"] if x["target"] in ran or "shape" in x["gradient"]]
        kept = [x for place, x in enumerate(sends) if place < MOST_LISTED or x["target"] in ran]
        if sends:
            yield rule | {"sends": kept, "send_count": len(sends)}


def _labels(step: Data) -> dict[int, str]:
    return {x["place"]: label_of(x["gradient"]) for rule in step["rules"] for x in rule["sends"]}
