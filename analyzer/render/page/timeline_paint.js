// Paints a view of the timeline, and the overview above it.

const DIMMED = 0.3;

// A context that draws in CSS pixels, cleared, with the theme's colours.
function contextFor(canvas, width, height) {
  canvas.width = Math.round(width * devicePixelRatio);
  canvas.height = Math.round(height * devicePixelRatio);
  canvas.style.height = `${height}px`;
  const context = canvas.getContext("2d"),
    style = getComputedStyle(canvas);
  context.scale(devicePixelRatio, devicePixelRatio);
  context.textBaseline = "middle";
  context.themeColour = (name) => style.getPropertyValue(`--${name}`);
  context.font = `11px ${context.themeColour("sans")}`;
  context.fillBox = (colour, alpha, ...rectangle) => {
    Object.assign(context, { fillStyle: colour, globalAlpha: alpha });
    context.fillRect(...rectangle);
    context.globalAlpha = 1;
  };
  context.drawText = (colour, text, x, y) => {
    context.fillStyle = colour;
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

function paintSpan(context, view, span, top, height, alpha) {
  const left = Math.max(view.x(span.start_ns), view.left),
    width = Math.min(view.x(endOf(span)), view.width) - left;
  const density = span.count > 1 ? clamp(span.covered_ns / span.duration_ns, 0.25, 1) : 1;
  context.fillBox(spanColour(span), alpha * density, left, top, width > 4 ? width - 1 : width, height);
  if (width < 30 || height < 14) return;
  let label = span.count > 1 ? `${span.count} events` : (span.name ?? "");
  if (width > 150 && ["idle", "steps"].includes(span.row.kind)) label += `  ${units.duration(span.duration_ns)}`;
  context.drawText(
    context.themeColour(alpha * density < 0.6 ? "muted" : "on-colour"),
    truncatedToFit(context, label, width - 8),
    left + 4,
    top + height / 2 + 0.5,
  );
}

// Spans thinner than a pixel share it: it is as strong as they are dense, in the colour of the longest.
function paintRow(context, view, row, top, height) {
  let pixel = null;
  function flush() {
    if (!pixel) return;
    const strength = pixel.marked
      ? 1
      : clamp(pixel.filled, row.kind === "idle" ? 0 : 0.35, 1) * (view.marks ? DIMMED : 1);
    context.fillBox(spanColour(pixel.span), strength, pixel.x, top, 1, height);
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

function paintFrame(context, view) {
  const { layout } = view,
    step = roundStep(view.length, (view.width - view.left) / 70);
  for (const row of layout.rows) {
    if (row.startsGroup) {
      context.fillBox(context.themeColour("inset"), 1, 0, row.top - GROUP_HEIGHT + 2, view.width, GROUP_HEIGHT - 4);
      context.drawText(context.themeColour("text"), row.group, 6, row.top - GROUP_HEIGHT / 2);
    }
    context.drawText(
      context.themeColour("muted"),
      truncatedToFit(context, row.label, view.left - 12),
      view.left < 100 ? 6 : 16,
      row.top + ROW_HEIGHT / 2,
    );
  }
  for (const tick of ticksBetween(view.from, view.to, step)) {
    const x = Math.round(view.x(tick)),
      label = tickTime(tick, step, view.to);
    context.fillBox(context.themeColour("line"), 1, x, 4, 1, layout.height);
    if (x + context.measureText(label).width + 4 < view.width)
      context.drawText(context.themeColour("muted"), label, x + 4, AXIS_HEIGHT / 2);
  }
}

// Where the host ran ahead, the GPU is still at these steps after the last call that was kept.
function paintMissingCalls(context, view) {
  const left = Math.max(view.x(view.layout.host_end_ns), view.left),
    top = view.layout.rows.find((row) => row.on_host)?.top;
  if (!top || left >= view.width - 1) return;
  context.fillBox(context.themeColour("line"), 0.6, left, top, view.width - left, view.layout.height);
  if (view.width - left > 200)
    context.drawText(context.themeColour("muted"), "The host's later calls are not shown", left + 8, top + 10);
}

function paintSelection(context, view) {
  const x = (ns) => clamp(view.x(ns), -1e4, 1e4),
    middle = (span) => span.row.top + ROW_HEIGHT / 2;
  const call = view.linked.find((span) => span.row.kind === "calls");
  Object.assign(context, { strokeStyle: context.themeColour("text"), lineWidth: 1.5 });
  for (const span of new Set([view.selected, ...view.linked.slice(0, 50)])) {
    if (!span) continue;
    context.strokeRect(
      x(span.start_ns),
      span.row.top + 1,
      Math.max(x(endOf(span)) - x(span.start_ns), 1),
      ROW_HEIGHT - 2,
    );
    if (!call || span === call) continue;
    const from = x(endOf(call)),
      to = x(span.start_ns);
    context.beginPath();
    context.moveTo(from, middle(call));
    context.bezierCurveTo(from + 24, middle(call), to - 24, middle(span), to, middle(span));
    context.stroke();
  }
}

function paintRuler(context, view) {
  const [from, to] = view.ruler.toSorted((a, b) => a - b),
    left = view.x(from),
    width = view.x(to) - left;
  context.fillBox(context.themeColour("accent"), 0.18, left, 0, width, view.layout.height);
  context.fillBox(context.themeColour("accent"), 1, left, 2, Math.max(width, 56), AXIS_HEIGHT - 4);
  context.drawText(context.themeColour("panel"), units.duration(to - from), left + 5, AXIS_HEIGHT / 2);
}

function paintTracks(canvas, view) {
  const context = contextFor(canvas, view.width, view.layout.height);
  paintFrame(context, view);
  context.rect(view.left, 0, view.width - view.left, view.layout.height);
  context.clip();
  paintMissingCalls(context, view);
  for (const row of view.layout.rows) paintRow(context, view, row, row.top + 1, ROW_HEIGHT - 2);
  paintSelection(context, view);
  if (view.ruler) paintRuler(context, view);
}

// The whole layout as one strip, with what is out of view faded.
function paintOverview(canvas, view) {
  const HEIGHT = 30,
    { layout } = view,
    context = contextFor(canvas, view.width, HEIGHT);
  const whole = Object.assign(new View(), {
    layout,
    marks: view.marks,
    width: view.width,
    to: Math.max(layout.duration_ns, 1),
  });
  const device = layout.rows.find((row) => row.kind === "stream")?.group;
  context.drawText(context.themeColour("muted"), device ?? "Host", 6, HEIGHT / 2);
  context.fillBox(context.themeColour("inset"), 1, whole.left, 9, whole.width, 12);
  for (const row of layout.rows) {
    if (row.kind !== "steps" && (!device || row.group === device)) paintRow(context, whole, row, 9, 12);
  }
  const left = whole.x(view.from),
    width = Math.max(whole.x(view.to) - left, 2);
  context.fillBox(context.themeColour("panel"), 0.6, whole.left, 0, left - whole.left, HEIGHT);
  context.fillBox(context.themeColour("panel"), 0.6, left + width, 0, whole.width, HEIGHT);
  Object.assign(context, { strokeStyle: context.themeColour("accent"), lineWidth: 1.5 });
  context.strokeRect(left, 4, width - 1, HEIGHT - 8);
}
