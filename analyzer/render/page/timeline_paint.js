// Paints a view of the timeline, and the overview above it.

const DIMMED = 0.3;

// A context that draws in CSS pixels, cleared, with the theme's colours.
function brushFor(canvas, width, height) {
  canvas.width = Math.round(width * devicePixelRatio);
  canvas.height = Math.round(height * devicePixelRatio);
  canvas.style.height = `${height}px`;
  const brush = canvas.getContext("2d"),
    style = getComputedStyle(canvas);
  brush.scale(devicePixelRatio, devicePixelRatio);
  brush.textBaseline = "middle";
  brush.ink = (name) => style.getPropertyValue(`--${name}`);
  brush.font = `11px ${brush.ink("sans")}`;
  brush.box = (colour, alpha, ...rectangle) => {
    Object.assign(brush, { fillStyle: colour, globalAlpha: alpha });
    brush.fillRect(...rectangle);
    brush.globalAlpha = 1;
  };
  brush.write = (colour, text, x, y) => {
    brush.fillStyle = colour;
    brush.fillText(text, x, y);
  };
  return brush;
}

function fitted(brush, text, width) {
  text = text.slice(0, Math.floor(width / 3));
  const full = brush.measureText(text).width;
  return full <= width ? text : `${text.slice(0, Math.max(Math.floor((text.length * width) / full) - 2, 1))}…`;
}

const spanColour = (span) =>
  (span.colour ??= span.row.kind === "ranges" ? colourByName(span.name) : colourOf(span.style));

function paintSpan(brush, view, span, top, height, alpha) {
  const left = Math.max(view.x(span.start_ns), view.left),
    width = Math.min(view.x(endOf(span)), view.width) - left;
  const density = span.count > 1 ? clamp(span.covered_ns / span.duration_ns, 0.25, 1) : 1;
  brush.box(spanColour(span), alpha * density, left, top, width > 4 ? width - 1 : width, height);
  if (width < 30 || height < 14) return;
  let label = span.count > 1 ? `${span.count} events` : (span.name ?? "");
  if (width > 150 && ["idle", "steps"].includes(span.row.kind)) label += `  ${units.duration(span.duration_ns)}`;
  brush.write(
    brush.ink(alpha * density < 0.6 ? "soft" : "on-colour"),
    fitted(brush, label, width - 8),
    left + 4,
    top + height / 2 + 0.5,
  );
}

// Spans thinner than a pixel share it: it is as strong as they are dense, in the colour of the longest.
function paintRow(brush, view, row, top, height) {
  let pixel = null;
  function flush() {
    if (!pixel) return;
    const strength = pixel.marked
      ? 1
      : clamp(pixel.filled, row.kind === "idle" ? 0 : 0.35, 1) * (view.marks ? DIMMED : 1);
    brush.box(spanColour(pixel.span), strength, pixel.x, top, 1, height);
    pixel = null;
  }
  for (let place = firstReaching(row, view.from); row.spans[place]?.start_ns <= view.to; place++) {
    const span = row.spans[place],
      width = span.duration_ns * view.scale,
      marked = view.marks?.(span);
    if (endOf(span) < view.from) continue;
    if (width >= 1) {
      paintSpan(brush, view, span, top, height, !view.marks || marked || row.kind === "steps" ? 1 : DIMMED);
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

function paintFrame(brush, view) {
  const { sheet } = view,
    step = roundStep(view.length, (view.width - view.left) / 70);
  for (const row of sheet.rows) {
    if (row.opensGroup) {
      brush.box(brush.ink("inset"), 1, 0, row.top - GROUP_HEIGHT + 2, view.width, GROUP_HEIGHT - 4);
      brush.write(brush.ink("text"), row.group, 6, row.top - GROUP_HEIGHT / 2);
    }
    brush.write(
      brush.ink("soft"),
      fitted(brush, row.label, view.left - 12),
      view.left < 100 ? 6 : 16,
      row.top + ROW_HEIGHT / 2,
    );
  }
  for (const tick of ticksBetween(view.from, view.to, step)) {
    const x = Math.round(view.x(tick)),
      label = tickTime(tick, step, view.to);
    brush.box(brush.ink("line"), 1, x, 4, 1, sheet.height);
    if (x + brush.measureText(label).width + 4 < view.width)
      brush.write(brush.ink("soft"), label, x + 4, AXIS_HEIGHT / 2);
  }
}

// Where the host ran ahead, the GPU is still at these steps after the last call that was kept.
function paintUnkept(brush, view) {
  const left = Math.max(view.x(view.sheet.host_end_ns), view.left),
    top = view.sheet.rows.find((row) => row.on_host)?.top;
  if (!top || left >= view.width - 1) return;
  brush.box(brush.ink("line"), 0.6, left, top, view.width - left, view.sheet.height);
  if (view.width - left > 200)
    brush.write(brush.ink("soft"), "The host's later calls are not shown", left + 8, top + 10);
}

function paintSelection(brush, view) {
  const x = (ns) => clamp(view.x(ns), -1e4, 1e4),
    middle = (span) => span.row.top + ROW_HEIGHT / 2;
  const call = view.linked.find((span) => span.row.kind === "calls");
  Object.assign(brush, { strokeStyle: brush.ink("text"), lineWidth: 1.5 });
  for (const span of new Set([view.selected, ...view.linked.slice(0, 50)])) {
    if (!span) continue;
    brush.strokeRect(
      x(span.start_ns),
      span.row.top + 1,
      Math.max(x(endOf(span)) - x(span.start_ns), 1),
      ROW_HEIGHT - 2,
    );
    if (!call || span === call) continue;
    const from = x(endOf(call)),
      to = x(span.start_ns);
    brush.beginPath();
    brush.moveTo(from, middle(call));
    brush.bezierCurveTo(from + 24, middle(call), to - 24, middle(span), to, middle(span));
    brush.stroke();
  }
}

function paintRuler(brush, view) {
  const [from, to] = view.ruler.toSorted((a, b) => a - b),
    left = view.x(from),
    width = view.x(to) - left;
  brush.box(brush.ink("accent"), 0.18, left, 0, width, view.sheet.height);
  brush.box(brush.ink("accent"), 1, left, 2, Math.max(width, 56), AXIS_HEIGHT - 4);
  brush.write(brush.ink("panel"), units.duration(to - from), left + 5, AXIS_HEIGHT / 2);
}

function paintTracks(canvas, view) {
  const brush = brushFor(canvas, view.width, view.sheet.height);
  paintFrame(brush, view);
  brush.rect(view.left, 0, view.width - view.left, view.sheet.height);
  brush.clip();
  paintUnkept(brush, view);
  for (const row of view.sheet.rows) paintRow(brush, view, row, row.top + 1, ROW_HEIGHT - 2);
  paintSelection(brush, view);
  if (view.ruler) paintRuler(brush, view);
}

// The whole sheet as one strip, with what is out of view faded.
function paintOverview(canvas, view) {
  const HEIGHT = 30,
    { sheet } = view,
    brush = brushFor(canvas, view.width, HEIGHT);
  const whole = Object.assign(new View(), {
    sheet,
    marks: view.marks,
    width: view.width,
    to: Math.max(sheet.duration_ns, 1),
  });
  const device = sheet.rows.find((row) => row.kind === "stream")?.group;
  brush.write(brush.ink("soft"), device ?? "Host", 6, HEIGHT / 2);
  brush.box(brush.ink("inset"), 1, whole.left, 9, whole.width, 12);
  for (const row of sheet.rows) {
    if (row.kind !== "steps" && (!device || row.group === device)) paintRow(brush, whole, row, 9, 12);
  }
  const left = whole.x(view.from),
    width = Math.max(whole.x(view.to) - left, 2);
  brush.box(brush.ink("panel"), 0.6, whole.left, 0, left - whole.left, HEIGHT);
  brush.box(brush.ink("panel"), 0.6, left + width, 0, whole.width, HEIGHT);
  Object.assign(brush, { strokeStyle: brush.ink("accent"), lineWidth: 1.5 });
  brush.strokeRect(left, 4, width - 1, HEIGHT - 8);
}
