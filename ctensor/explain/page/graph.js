// The graph: drawn once where Graphviz put it, and restyled at each position.

const MOST_DOTS = 6;
const camera = new Camera(byId("drawing"), byId("world"), pass.size);
const folds = pass.groups.filter((group) => modulesAround(group)[0] === group.module).map((x) => ({ ...x }));

function groupView({ module, box }) {
  return svg("g", { class: "group" },
    svg("rect", { ...box, rx: 10 }),
    svg("text", { x: box.x + 9, y: box.y + 15 }, module));
}

function foldView({ module, box }) {
  const unfold = () => {
    camera.reset();
    go(nodes.find((node) => isInside(node, module)).position);
  };
  return svg("g", { class: "fold", click: unfold },
    svg("rect", { ...box, rx: 20 }),
    svg("text", { x: box.x + box.width / 2, y: box.y + box.height / 2 }, module));
}

function nodeView(node) {
  const { x, y, width, height } = node.box;
  const dots = stepAt(node.position).saved.slice(0, MOST_DOTS).map(([, , isFreed], place) =>
    svg("circle", { class: isFreed ? "freeable" : "", cx: width - 12 - 12 * place, cy: 0, r: 5 }));
  node.counter = svg("text", { class: "arrivals", x: -5, y: height / 2 + 4 });
  return svg("g", { class: "node", transform: `translate(${x} ${y})`, click: () => go(node.position) },
    svg("title", {}, [node.name, node.variable].filter(Boolean).join(": ")),
    svg("rect", { width, height, rx: node.is_leaf ? height / 2 : 7 }),
    svg("text", { x: width / 2, y: 18 }, node.labels[0]),
    svg("text", { class: "detail", x: width / 2, y: 33 }, node.labels[1]),
    dots, node.counter);
}

function edgeView({ path, label, label_at: at, gradient }) {
  const kinds = { "not-finite": !allFinite(gradient), long: !at, single: gradient.text };
  const view = svg("g", { class: "edge" },
    svg("path", { d: path }),
    at && svg("text", { x: at[0] + 2, y: at[1] + 4 }, label),
    svg("circle", { r: 5, style: `offset-path: path("${path}")` }));
  setClasses(view, kinds);
  return view;
}

function drawGraph() {
  for (const group of pass.groups) group.view = groupView(group);
  for (const fold of folds) fold.view = foldView(fold);
  for (const edge of edges) edge.view = edgeView(edge);
  for (const node of nodes) node.view = nodeView(node);
  byId("world").append(...[...pass.groups, ...edges, ...nodes, ...folds].map((part) => part.view));
}

function showNode(node, position) {
  const [arrived, due] = [arrivedBy(node, position).length, node.arrivals.length];
  const hasRun = node.position <= position;
  setClasses(node.view, {
    ready: !hasRun && arrived === due,
    current: node.position === position,
    done: hasRun,
    "not-finite": hasRun && !stepAt(node.position).incoming.every(allFinite),
  });
  const isSumming = due > 1 && arrived > 0 && node.position >= position;
  node.counter.textContent = isSumming ? `Σ ${arrived}/${due}` : "";
}

function showGraph(position) {
  for (const node of nodes) showNode(node, position);
  for (const { view, source, target } of edges) {
    setClasses(view, {
      sent: source.position <= position,
      flowing: source.position === position,
      arrived: target.position === position,
    });
  }
  for (const { view, module } of [...pass.groups, ...folds]) {
    setClasses(view, { current: isInside(stepAt(position)?.node, module) });
  }
}
