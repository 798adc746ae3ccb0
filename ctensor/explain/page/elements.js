// Building elements. Strings become text nodes, so nothing from the script is ever read as markup.

const byId = (id) => document.getElementById(id);

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else element.setAttribute(name, value);
  }
  element.append(...children.flat(Infinity).filter(Boolean));
  return element;
}

function html(tag, attributes, ...children) {
  return filled(document.createElement(tag), attributes, children);
}

function svg(tag, attributes, ...children) {
  return filled(document.createElementNS(byId("drawing").namespaceURI, tag), attributes, children);
}

function setClasses(element, classes) {
  for (const [name, applies] of Object.entries(classes)) element.classList.toggle(name, Boolean(applies));
}
