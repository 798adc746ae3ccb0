// Above the scrubber, on its axis: the modules that the steps belong to, and the memory held.

const MODULE_ROWS = 2;
const bands = [];

function drawModules() {
  byId("modules").style.gridTemplateColumns = `repeat(${END}, minmax(0, 1fr))`;
  const open = [];
  for (const node of nodes) {
    const around = modulesAround(node);
    around.slice(0, MODULE_ROWS).forEach((module, row) => {
      if (open[row]?.module !== module || open[row].last < node.position - 1) {
        const label = row ? module.slice(around[row - 1].length + 1) : module;
        bands.push(open[row] = { module, label, row, first: node.position });
      }
      open[row].last = node.position;
    });
  }
  for (const band of bands) {
    band.view = html("div", { title: band.module, click: () => go(band.first) }, band.label);
    band.view.style.gridArea = `${band.row + 1} / ${band.first} / auto / ${band.last + 1}`;
    byId("modules").append(band.view);
  }
}

function memoryOutline(first) {
  let outline = `M${first} 1`;
  for (let position = first; position < END; position++) {
    outline += `V${1 - stateAfter(position).held / (pass.start.held || 1)}h1`;
  }
  return `${outline}V1z`;
}

function showTimeline(position) {
  for (const { view, first, last } of bands) {
    setClasses(view, { current: first <= position && position <= last });
  }
  byId("memory").setAttribute("viewBox", `0 0 ${END} 1`);
  byId("memory").replaceChildren(
    svg("path", { class: "past", d: memoryOutline(0) }),
    svg("path", { class: "to-come", d: memoryOutline(position) }));
  byId("held").firstChild.textContent = byteCount(stateAfter(position).held);
  byId("scrubber").value = position;
}
