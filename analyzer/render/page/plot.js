// What the charts share: axes, redrawing to fit, and a cursor that the pointer or the arrow keys move.

// 1, 2 or 5 times a power of ten, giving at most `count` steps.
function roundStep(length, count) {
  const rough = Math.max(length / Math.max(count, 1), 1),
    power = 10 ** Math.floor(Math.log10(rough));
  return power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
}

function ticksBetween(low, high, step) {
  const first = Math.ceil(low / step);
  return range(clamp(Math.floor(high / step) - first + 1, 0, 100)).map((index) => (first + index) * step);
}

const yAxis = (box, ticks, y, format) =>
  ticks.map((tick) => [
    svg("line", { class: "grid", x1: box.left, x2: box.right, y1: y(tick), y2: y(tick) }),
    svg("text", { x: box.left - 8, y: y(tick) + 4, "text-anchor": "end" }, format(tick)),
  ]);

const xAxis = (box, ticks, x, format) =>
  ticks.map((tick) => svg("text", { x: x(tick), y: box.bottom + 16, "text-anchor": "middle" }, format(tick)));

// `draw` is given the box inside the axes. It returns `shapes`, and the `items` that the cursor visits: each has a
// rectangle (x, y, width, height), `describe`, and perhaps `open`.
function plot({ label, height, left = 62 }) {
  const node = el("div", {
    class: "plot",
    tabindex: 0,
    role: "group",
    "aria-label": `${label}. Arrow keys read the values.`,
  });
  const cursor = svg("rect", { class: "cursor", rx: 2 });
  let draw = null,
    items = [],
    current = -1;

  function redraw() {
    if (!draw || !node.clientWidth) return;
    const drawing = draw({ left, right: node.clientWidth - 14, top: 10, bottom: height - 24 });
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
    const distance = (item) => Math.hypot(x - item.x - item.width / 2, item.matchesByX ? 0 : y - item.y - item.height / 2);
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

  setUpElement(
    node,
    {
      onkeydown,
      onpointermove: moveToNearest,
      onpointerleave: hideCursor,
      onblur: hideCursor,
      onclick: () => items[current]?.open?.(),
    },
    [],
  );
  node.style.height = `${height}px`;
  new ResizeObserver(redraw).observe(node);
  node.show = (drawer) => {
    draw = drawer;
    redraw();
  };
  return node;
}
