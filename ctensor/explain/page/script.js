// The user's source, scrolled to the line that recorded the current node.

function lineView(file, number, pieces) {
  const coloured = pieces.map(([kind, text]) => html("span", { class: kind }, text));
  const view = html("div", { class: "line", "data-number": number }, html("code", {}, coloured));
  const first = steps.find(({ node }) => node.line?.[0] === file && node.line[1] === number);
  setClasses(view, { "after-gap": number > 1 && !(number - 1 in pass.sources[file].lines) });
  return first ? filled(view, { class: "line records", click: () => go(first.node.position) }, []) : view;
}

let shownFile;

// Without `marks`, the line is only brought into view.
function showLine([file, number], marks) {
  const pane = byId("lines");
  pane.querySelector(".current")?.classList.remove("current");
  if (file !== shownFile) {
    shownFile = file;
    byId("file-name").textContent = pass.sources[file].name;
    const lines = Object.entries(pass.sources[file].lines);
    pane.replaceChildren(...lines.map(([number, pieces]) => lineView(file, Number(number), pieces)));
  }
  const view = pane.querySelector(`[data-number="${number}"]`);
  if (!view) return;
  setClasses(view, { current: marks });
  pane.scrollTop = view.offsetTop - (pane.clientHeight - view.clientHeight) / 2;
}
