// The words for one position: what the node receives, computes, sends on and frees.

const KEYS = [
  [["←", "→"], "back, next"],
  [["Home", "End"], "first, last"],
  [["Space"], "play or pause"],
  [["+", "-", "F"], "zoom, fit the whole graph"],
];

function receivedView({ node, incoming, output_count: count }) {
  return listed(incoming, (total, output) => {
    const terms = node.arrivals.filter((edge) => edge.output === output && edge.gradient.shape);
    const senders = joined(listed(terms, (edge) => link(edge.source)), ", ");
    const addends = listed(terms, (edge) => operandView(edge.gradient, "gradient"));
    if (node.is_root) addends.unshift("start");
    const name = count > 1 ? `grad[${output}]` : "grad";
    const sum = addends.length > 1 && [joined(addends, " + "), " = "];
    const isOne = total.text === "1" && !sum;
    return [
      formula(nameView(name, "gradient"), " = ", sum, gradientView(total)),
      terms.length === 1 && aside("From ", senders),
      terms.length > 1 && aside(`${terms.length} paths meet here, so their gradients add. From `, senders),
      node.is_root && aside("The pass starts here", isOne &&
        ": the result's derivative with respect to itself is 1", "."),
    ];
  }, count);
}

function savedView({ saved, saved_count: count, held }, position) {
  if (!saved.length) return [];
  const frees = saved.some(([, , isFreed]) => isFreed);
  const dropped = stateAfter(position - 1).held - held;
  const row = ([name, value, isFreed]) =>
    [html("span", {}, code(name), frees && !isFreed && " (kept)"), valueView(value, "saved")];
  return [
    heading(frees ? "Frees what it saved" : "Keeps what it saved"),
    table(listed(saved, row, count)),
    frees && aside(dropped
      ? `The graph now holds ${byteCount(dropped)} less.`
      : "No memory is released: other nodes still hold it, or a saved-tensor hook kept it elsewhere."),
  ];
}

function resultView({ node, result }) {
  if (!pass.accumulates) return [heading("Returned by autograd.grad"), gradientView(result)];
  const name = nameView(`${node.variable ?? "leaf"}.grad`, "gradient");
  return [heading("Adds it to .grad"), formula(name, " = ", gradientView(result))];
}

function stepView(step, position) {
  const { node } = step;
  const origin = node.is_leaf
    ? ["A path ends at ", node.variable ? ["the leaf ", code(node.variable)] : "a leaf", "."]
    : [
        "Recorded", node.line && ` by line ${node.line[1]}`,
        node.module && [" in the module ", code(node.module)],
        node.variable && [", as the history of ", code(node.variable)], ".",
      ];
  return [
    html("h1", {}, code(node.name)),
    aside(origin),
    node.name === "CopySlices" && paragraph(
      "An op wrote through a view. This node is the history of the whole base, and runs that op's ",
      "rules on the view's part of the gradient."),
    step === firstNotFinite && warning("This node is the first to send a NaN or an inf."),
    step.has_hooks && aside("It has hooks, which may have replaced what it receives or sends."),
    heading("Receives"), receivedView(step),
    step.rules.length > 0 && heading("Applies the chain rule"),
    listed(step.rules, ruleView),
    step.result && resultView(step),
    savedView(step, position),
  ];
}

function warningsView() {
  const [size, shown] = [counted(pass.node_count, "node"), counted(steps.length, "step")];
  return [
    pass.is_cut && warning(`The graph has ${size}. Only the first ${shown} are shown.`),
    firstNotFinite && warning("The first node to send a NaN or an inf is ", link(firstNotFinite.node)),
  ];
}

function startView() {
  const keysView = (keys) => html("span", {}, joined(keys.map((key) => html("kbd", {}, key)), " "));
  return [
    html("h1", {}, "Before the backward pass"),
    paragraph(
      "As the script ran, each op on a tensor that requires grad recorded a node, and saved the ",
      nameView("values", "saved"), " that its derivative needs. The oval nodes are the leaves."),
    paragraph(
      "Now the engine walks this graph from the result to the leaves. Each node turns the ",
      nameView("gradient", "gradient"), " of its op's output into gradients of the op's inputs. ",
      "A node is ready to run once every arrow into it has delivered."),
    warningsView(),
    aside(
      "A large tensor appears as its shape and a picture: green is positive, purple negative, ",
      "and red NaN or inf."),
    heading("Getting around"),
    table(KEYS.map(([keys, use]) => [keysView(keys), aside(use)])),
    aside("Click a node or a line of the script to go to it. Drag to pan, and pinch or Ctrl-scroll to zoom."),
  ];
}

function endView() {
  const finished = steps.filter((step) => step.result);
  return [
    html("h1", {}, pass.is_cut ? "The end of this page" : "The pass is over"),
    warningsView(),
    finished.length > 0 && heading(pass.accumulates ? "Left in .grad" : "Returned by autograd.grad"),
    table(finished.map(({ node, result }) => [link(node, node.variable ?? node.name), gradientView(result)])),
  ];
}

function showQueue(position) {
  const { queue, queue_length: length } = stateAfter(position);
  const entry = ([number, name]) => (nodeNumbered.has(number) ? link(nodeNumbered.get(number)) : code(name));
  byId("queued").replaceChildren(...(length ? listed(queue, entry, length) : [code("empty")]));
}

function showStep(position) {
  const step = stepAt(position);
  const views = step ? stepView(step, position) : position === 0 ? startView() : endView();
  const pane = byId("step");
  // A link that is about to be replaced would take the keyboard's focus with it.
  if (pane.contains(document.activeElement)) pane.focus();
  pane.replaceChildren(html("div", {}, views));
  pane.scrollTop = 0;
}
