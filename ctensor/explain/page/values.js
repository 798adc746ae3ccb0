// Showing a value that _values.py described: as text, as a small matrix, or as a picture and figures.

const allFinite = (value) => !value?.nans && !value?.infs;
const shapeText = (shape) => `[${shape.join(", ")}]`;

function numberView(text) {
  return html("span", /NaN|inf/.test(text) ? { class: "not-finite" } : {}, text);
}

// A picture has one character a pixel: "a" to "s" from most negative to most positive, or "!".
function pictureView(rows, pixelSize) {
  const [width, height] = [rows[0].length, rows.length];
  const canvas = html("canvas", { width, height, "aria-hidden": true });
  const side = (pixels) => `${Math.max(pixels * pixelSize, 9)}px`;
  canvas.style.cssText = `width: ${side(width)}; height: ${side(height)}`;
  const pen = canvas.getContext("2d");
  rows.forEach((row, y) => [...row].forEach((pixel, x) => {
    const level = (pixel.charCodeAt(0) - "j".charCodeAt(0)) / 9;
    const colour = `rgb(${level < 0 ? "123 50 148" : "0 120 100"} / ${Math.abs(level)})`;
    pen.fillStyle = pixel === "!" ? "#f01030" : colour;
    pen.fillRect(x, y, 1, 1);
  }));
  return canvas;
}

function figuresView(value) {
  const oddities = [value.nans && `${value.nans} NaN`, value.infs && `${value.infs} inf`];
  return [
    value.figures.map((line) => html("small", {}, line)),
    !allFinite(value) && html("small", { class: "not-finite" }, oddities.filter(Boolean).join(", ")),
  ];
}

// `role` is "gradient" or "saved". Inside a formula, a large tensor is `brief`.
function valueView(value, role, brief = false) {
  const view = (kind, ...children) =>
    html("span", { class: `value ${role} ${kind}`, title: value.kind ?? "" }, children);
  if (value.text !== undefined) return view("", value.shape ? numberView(value.text) : value.text);
  if (value.rows) {
    const matrix = view("matrix", value.rows.flat().map(numberView));
    matrix.style.gridTemplateColumns = `repeat(${value.rows[0].length}, auto)`;
    return matrix;
  }
  const words = html("span", {}, shapeText(value.shape), !brief && figuresView(value));
  return view("summary", pictureView(value.picture, brief ? 2 : 3), words);
}
