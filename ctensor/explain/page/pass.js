// The recorded pass, and what follows from it at any position.
// Position 0 is before the pass, n is the nth step, and END is after the last.

const pass = JSON.parse(byId("data").textContent);
const { nodes, edges, steps } = pass;
const END = steps.length + 1;

const nodeNumbered = new Map(nodes.map((node) => [node.number, node]));
const sendsOf = (step) => step.rules.flatMap((rule) => rule.sends);

nodes.forEach((node, index) => {
  Object.assign(node, { position: index + 1, arrivals: [] });
  steps[index].node = node;
});
for (const edge of edges) {
  [edge.source, edge.target] = [nodeNumbered.get(edge.source), nodeNumbered.get(edge.target)];
  const send = sendsOf(steps[edge.source.position - 1]).find(({ place }) => place === edge.place);
  [send.edge, edge.gradient] = [edge, send.gradient];
  edge.target.arrivals.push(edge);
}
for (const node of nodes) node.arrivals.sort((a, b) => a.source.position - b.source.position);

const stepAt = (position) => steps[position - 1];
const stateAfter = (position) => stepAt(Math.min(position, steps.length)) ?? pass.start;
const arrivedBy = (node, position) => node.arrivals.filter((edge) => edge.source.position <= position);
const isInside = (node, module) => `${node?.module}.`.startsWith(`${module}.`);

// A module with no node of its own, such as a list of layers, is left out of the overviews.
const modules = [...new Set(nodes.map((node) => node.module))].filter(Boolean).sort();
const modulesAround = (node) => modules.filter((module) => isInside(node, module));

const firstNotFinite = steps.find((step) => sendsOf(step).some(({ gradient }) => !allFinite(gradient)));
