// The charts share these: axes, redrawing to fit, and a cursor that the pointer or the arrow keys move.

// Returns 1, 2 or 5 times a power of ten, such that `length` has at most `count` steps.
function roundStep(length, count) {
  const rough = Math.max(length / Math.max(count, 1), 1),
    power = 10 ** Math.floor(Math.log10(rough));
  return power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
}

function ticksBetween(low, high, step) {
  const first = Math.ceil(low / step);
  return range(clamp(Math.floor(high / step) - first + 1, 0, 100)).map((index) => (first + index) * step);
}

const line = (style, x1, y1, x2, y2) => svg("line", { class: style, x1, y1, x2, y2 });
const textAt = (x, y, anchor, text) => svg("text", { x, y, "text-anchor": anchor }, text);

const yAxis = (box, ticks, y, format) =>
  ticks.map((tick) => [
    line("grid", box.left, y(tick), box.right, y(tick)),
    textAt(box.left - 8, y(tick) + 4, "end", format(tick)),
  ]);

const xAxis = (box, ticks, x, format) => ticks.map((tick) => textAt(x(tick), box.bottom + 16, "middle", format(tick)));

// Returns an element whose `show` takes a function that draws in the box inside the axes. That function returns
// `shapes`, and `items` for the cursor. Each item has a rectangle (x, y, width, height) and `describe`, and perhaps
// `open`. With `matchesByX`, the pointer's height does not matter.
function plot({ label, height, left = 62 }) {
  const node = el("div", { class: "plot", tabindex: 0, role: "group", style: { height: `${height}px` } });
  node.ariaLabel = `${label}. Arrow keys read the values.`;
  const cursor = svg("rect", { class: "cursor", rx: 2 });
  let draw = null,
    items = [],
    current = -1;

  function redraw() {
    if (!draw || !node.clientWidth) return;
    const right = node.clientWidth - 14,
      bottom = height - 24;
    const drawing = draw({ left, right, width: right - left, top: 10, bottom, height: bottom - 10 });
    items = drawing.items;
    setChildren(node, svg("svg", { height }, drawing.shapes, cursor));
    hideCursor();
  }

  function hideCursor() {
    cursor.style.display = "none";
    tooltip.hide();
  }

  function moveTo(index) {
    const item = items[(current = index)];
    if (!item) return;
    for (const side of ["x", "y", "width", "height"]) cursor.setAttribute(side, item[side]);
    cursor.style.display = "";
    node.style.cursor = item.open ? "pointer" : "";
    tooltip.showBeside(cursor, item.describe());
  }

  function moveToNearest(event) {
    const box = node.getBoundingClientRect(),
      x = event.clientX - box.left,
      y = event.clientY - box.top;
    const distance = (item) =>
      Math.hypot(x - item.x - item.width / 2, item.matchesByX ? 0 : y - item.y - item.height / 2);
    moveTo(items.reduce((best, item, index) => (distance(item) < distance(items[best]) ? index : best), 0));
    if (items[current]) tooltip.show(event.clientX, event.clientY, items[current].describe());
  }

  function onkeydown(event) {
    const next = { ArrowLeft: current - 1, ArrowRight: current + 1, Home: 0, End: items.length }[event.key];
    if (event.key === "Enter") items[current]?.open?.();
    if (next === undefined) return;
    event.preventDefault();
    moveTo(clamp(next, 0, items.length - 1));
  }

  const onclick = () => items[current]?.open?.();
  setProperties(node, { onkeydown, onclick, onpointermove: moveToNearest });
  setProperties(node, { onpointerleave: hideCursor, onblur: hideCursor });
  new ResizeObserver(redraw).observe(node);
  node.show = (newDraw) => {
    draw = newDraw;
    redraw();
  };
  return node;
}
