// One rule of a node: its formula, the same with the numbers put in, and where the answer goes.

function operandView(value, role) {
  const view = valueView(value, role, true);
  return value.text?.startsWith("-") ? ["(", view, ")"] : view;
}

function ruleTitle([{ parameter, variable }], count) {
  if (count > 1) return paragraph(`Gradients of ${count} inputs at once`);
  const isNamed = variable && variable !== parameter;
  return paragraph("Gradient of ", code(parameter), isNamed && [", which is ", code(variable)]);
}

// The rule's own answer, where the engine had to change its shape.
function fittingView({ answer, gradient }) {
  const size = ({ shape }) => shape.reduce((count, length) => count * length, 1);
  return [
    formula("= ", gradientView(answer)),
    aside(size(answer) < size(gradient)
      ? "That replaces the view's part of the gradient. The rest passes through unchanged:"
      : `The input was broadcast, so the engine sums that down to ${shapeText(gradient.shape)}:`),
  ];
}

function deliveryView({ source, target }) {
  const due = target.arrivals.length - arrivedBy(target, source.position).length;
  return aside("Sent to ", link(target), due ? `, which waits for ${due} more.` : ", which is now ready.");
}

function ruleView({ terms, sends, send_count: count, source, where }) {
  const spelled = (view) => formula("= ", terms.map((term) => (term.value ? view(term) : term.text)));
  const sendView = (send) => [
    send.answer && fittingView(send),
    formula(count > 1 ? `${send.parameter}: ` : "= ", gradientView(send.gradient)),
    send.edge && deliveryView(send.edge),
  ];
  // A formula says enough, unless it uses what earlier lines of the rule worked out.
  const isOpen = !terms.length || terms.some((term) => term.role === "local");
  return html("div", { class: "rule" },
    ruleTitle(sends, count),
    terms.length > 0 && spelled((term) => nameView(term.text, term.role)),
    terms.length > 1 && spelled((term) => operandView(term.value, term.role)),
    terms[0]?.text.startsWith("Deposit(") && aside("A deposit adds to a part, and is zero elsewhere:"),
    listed(sends, sendView, count),
    where && html("details", isOpen ? { open: "" } : {},
      html("summary", { class: "aside" }, where), html("pre", {}, source)));
}
