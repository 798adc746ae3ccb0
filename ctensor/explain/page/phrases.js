// The small pieces that the pane about a step is written with.

const heading = (text) => html("h2", {}, text);
const paragraph = (...children) => html("p", {}, children);
const aside = (...children) => html("p", { class: "aside" }, children);
const warning = (...children) => html("p", { class: "warning" }, children);
const formula = (...children) => html("div", { class: "formula" }, children);
const table = (rows) => html("div", { class: "table" }, rows);
const code = (text) => html("code", {}, text);
const nameView = (name, role) => html("span", { class: `name ${role}` }, name);
const gradientView = (value) => valueView(value, "gradient");

function link(node, name = node.labels[0]) {
  return html("button", { class: "link", click: () => go(node.position) }, name);
}

const joined = (items, between) => items.flatMap((item, place) => (place ? [between, item] : [item]));
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

// `items` may be only the first of `count`.
function listed(items, view, count = items.length) {
  const more = count - pass.most_listed;
  return [...items.slice(0, pass.most_listed).map(view), ...(more > 0 ? [`${more} more`] : [])];
}

function byteCount(bytes) {
  const power = Math.floor(Math.log2(bytes || 1) / 10);
  if (power === 0) return counted(bytes, "byte");
  return `${(bytes / 1024 ** power).toFixed(1)} ${"KMGT"[power - 1]}iB`;
}
