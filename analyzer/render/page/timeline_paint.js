// Paints a view of the timeline, and the overview above it.

const DIMMED = 0.3;
const THEME_COLOURS = ["text", "muted", "on-colour", "line", "inset", "panel", "accent"];

// Returns a cleared context that draws in CSS pixels. Its helpers take a CSS colour, or the name of one in the theme.
function contextFor(canvas, width, height) {
  canvas.width = Math.round(width * devicePixelRatio);
  canvas.height = Math.round(height * devicePixelRatio);
  canvas.style.height = `${height}px`;
  const context = canvas.getContext("2d"),
    style = getComputedStyle(canvas);
  context.scale(devicePixelRatio, devicePixelRatio);
  context.textBaseline = "middle";
  const theme = new Map(THEME_COLOURS.map((name) => [name, style.getPropertyValue(`--${name}`)]));
  context.colour = (name) => theme.get(name) ?? name;
  context.font = `11px ${style.getPropertyValue("--sans")}`;
  context.fillBox = (colour, alpha, ...rectangle) => {
    Object.assign(context, { fillStyle: context.colour(colour), globalAlpha: alpha });
    context.fillRect(...rectangle);
    context.globalAlpha = 1;
  };
  context.drawText = (colour, text, x, y) => {
    context.fillStyle = context.colour(colour);
    context.fillText(text, x, y);
  };
  return context;
}

function truncatedToFit(context, text, width) {
  text = text.slice(0, Math.floor(width / 3));
  const full = context.measureText(text).width;
  return full <= width ? text : `${text.slice(0, Math.max(Math.floor((text.length * width) / full) - 2, 1))}…`;
}

const spanColour = (span) =>
  (span.colour ??= span.row.kind === "ranges" ? colourByName(span.name) : colourOf(span.style));

function spanLabel({ row, count, name, style, site, duration_ns }, isWide) {
  if (count > 1) return `${count} ${row.kind === "states" ? "states" : "events"}`;
  // Most states' names begin alike, so a narrow span has the key.
  if (row.kind === "states") return isWide ? [name, site].filter(Boolean).join(" · ") : style.replace("_", " ");
  return isWide && ["idle", "steps"].includes(row.kind) ? `${name}  ${units.duration(duration_ns)}` : (name ?? "");
}

function paintSpan(context, view, span, top, height, alpha) {
  const left = Math.max(view.x(span.start_ns), view.left),
    width = Math.min(view.x(endOf(span)), view.width) - left;
  const density = span.count > 1 ? clamp(span.covered_ns / span.duration_ns, 0.25, 1) : 1;
  context.fillBox(spanColour(span), alpha * density, left, top, width > 4 ? width - 1 : width, height);
  if (width < 30 || height < 14) return;
  const colour = alpha * density < 0.6 ? "muted" : "on-colour";
  const label = spanLabel(span, width > 150);
  context.drawText(colour, truncatedToFit(context, label, width - 8), left + 4, top + height / 2 + 0.5);
}

// Spans thinner than a pixel share it. It gets the colour of the longest, and is as opaque as they fill it.
function paintRow(context, view, row, top, height) {
  let pixel = null;
  function flush() {
    if (!pixel) return;
    const density = clamp(pixel.filled, row.kind === "idle" ? 0 : 0.35, 1);
    const alpha = pixel.marked ? 1 : density * (view.marks ? DIMMED : 1);
    context.fillBox(spanColour(pixel.span), alpha, pixel.x, top, 1, height);
    pixel = null;
  }
  for (let index = firstEndingAfter(row, view.from); row.spans[index]?.start_ns <= view.to; index++) {
    const span = row.spans[index],
      width = span.duration_ns * view.scale,
      marked = view.marks?.(span);
    if (endOf(span) < view.from) continue;
    if (width >= 1) {
      paintSpan(context, view, span, top, height, !view.marks || marked || row.kind === "steps" ? 1 : DIMMED);
      continue;
    }
    const x = Math.floor(view.x(span.start_ns));
    if (pixel?.x !== x) flush();
    pixel ??= { x, filled: 0, widest: -1 };
    pixel.filled += span.count > 1 ? span.covered_ns * view.scale : width;
    if (marked ? !pixel.marked || width > pixel.widest : !pixel.marked && width > pixel.widest) {
      Object.assign(pixel, { widest: width, span, marked });
    }
  }
  flush();
}

function paintLabelsAndGrid(context, view) {
  const { layout } = view,
    step = roundStep(view.length, (view.width - view.left) / 70);
  for (const row of layout.rows) {
    if (row.startsGroup) {
      context.fillBox("inset", 1, 0, row.top - GROUP_HEIGHT + 2, view.width, GROUP_HEIGHT - 4);
      context.drawText("text", shortened(row.group, 120), 6, row.top - GROUP_HEIGHT / 2);
    }
    const label = truncatedToFit(context, row.label, view.left - (view.left < 100 ? 12 : 20));
    context.drawText("muted", label, view.left < 100 ? 6 : 16, row.top + ROW_HEIGHT / 2);
  }
  for (const tick of ticksBetween(view.from, view.to, step)) {
    const x = Math.round(view.x(tick)),
      label = tickTime(tick, step, view.to);
    context.fillBox("line", 1, x, 4, 1, layout.height);
    if (x + context.measureText(label).width + 4 < view.width) context.drawText("muted", label, x + 4, AXIS_HEIGHT / 2);
  }
}

// If the host ran ahead, the GPU still runs these steps after the last call that was kept. That part is shaded.
function paintMissingCalls(context, view) {
  const left = Math.max(view.x(view.layout.host_end_ns), view.left),
    top = view.layout.rows.find((row) => row.on_host)?.top;
  if (!top || left >= view.width - 1) return;
  context.fillBox("line", 0.6, left, top, view.width - left, view.layout.height);
  if (view.width - left > 200) context.drawText("muted", "The host's later calls are not shown", left + 8, top + 10);
}

function paintSelection(context, view) {
  const x = (ns) => clamp(view.x(ns), -1e4, 1e4),
    middle = (span) => span.row.top + ROW_HEIGHT / 2;
  const call = view.linked.find((span) => span.row.kind === "calls");
  Object.assign(context, { strokeStyle: context.colour("text"), lineWidth: 1.5 });
  for (const span of new Set([view.selected, ...view.linked.slice(0, 50)])) {
    if (!span) continue;
    const left = x(span.start_ns);
    context.strokeRect(left, span.row.top + 1, Math.max(x(endOf(span)) - left, 1), ROW_HEIGHT - 2);
    if (!call || span === call) continue;
    const from = x(endOf(call));
    context.beginPath();
    context.moveTo(from, middle(call));
    context.bezierCurveTo(from + 24, middle(call), left - 24, middle(span), left, middle(span));
    context.stroke();
  }
}

function paintRuler(context, view) {
  const [from, to] = view.ruler.toSorted((a, b) => a - b),
    left = view.x(from),
    width = view.x(to) - left;
  context.fillBox("accent", 0.18, left, 0, width, view.layout.height);
  context.fillBox("accent", 1, left, 2, Math.max(width, 56), AXIS_HEIGHT - 4);
  context.drawText("panel", units.duration(to - from), left + 5, AXIS_HEIGHT / 2);
}

function paintTracks(canvas, view) {
  const context = contextFor(canvas, view.width, view.layout.height);
  paintLabelsAndGrid(context, view);
  context.rect(view.left, 0, view.width - view.left, view.layout.height);
  context.clip();
  paintMissingCalls(context, view);
  for (const row of view.layout.rows) paintRow(context, view, row, row.top + 1, ROW_HEIGHT - 2);
  paintSelection(context, view);
  if (view.ruler) paintRuler(context, view);
}

// Paints the whole layout as one strip, with what is out of view faded.
function paintOverview(canvas, view) {
  const HEIGHT = 30,
    { layout } = view,
    context = contextFor(canvas, view.width, HEIGHT);
  const to = Math.max(layout.duration_ns, 1);
  const whole = Object.assign(new View(), { layout, marks: view.marks, width: view.width, to });
  const device = layout.rows.find((row) => row.kind === "stream")?.group;
  context.drawText("muted", device ?? "Host", 6, HEIGHT / 2);
  context.fillBox("inset", 1, whole.left, 9, whole.width, 12);
  for (const row of layout.rows) {
    if (device ? row.group === device && row.kind !== "steps" : ["ranges", "calls"].includes(row.kind))
      paintRow(context, whole, row, 9, 12);
  }
  const left = whole.x(view.from),
    width = Math.max(whole.x(view.to) - left, 2);
  context.fillBox("panel", 0.6, whole.left, 0, left - whole.left, HEIGHT);
  context.fillBox("panel", 0.6, left + width, 0, whole.width, HEIGHT);
  Object.assign(context, { strokeStyle: context.colour("accent"), lineWidth: 1.5 });
  context.strokeRect(left, 4, width - 1, HEIGHT - 8);
}
