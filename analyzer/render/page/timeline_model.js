// Holds the timeline's data, and the part that is in view. A layout is a few steps of one process, as rows of spans.

const AXIS_HEIGHT = 22,
  GROUP_HEIGHT = 22,
  ROW_HEIGHT = 20;
const SHORTEST_VIEW_NS = 200;

const endOf = (span) => span.start_ns + span.duration_ns;

function rowLabel({ kind, number, label }) {
  if (kind === "states") return label ?? "state";
  if (kind === "stream") return `stream ${number}`;
  if (kind === "ranges") return number ? "" : "ranges";
  return { steps: "steps", calls: "CUDA calls", idle: "idle, by cause" }[kind];
}

function layOut(layout, rows) {
  let top = AXIS_HEIGHT;
  rows.forEach((row, index) => {
    row.index = index;
    row.startsGroup = row.group !== rows[index - 1]?.group;
    row.top = top + (row.startsGroup ? GROUP_HEIGHT : 0);
    top = row.top + ROW_HEIGHT;
    let latestEnd = -Infinity;
    row.spans.forEach((span, spanIndex) => {
      latestEnd = Math.max(latestEnd, endOf(span));
      Object.assign(span, { row, index: spanIndex, latestEnd });
    });
  });
  const namesThreads = rows.some((row) => row.kind === "states" && row.label !== "state");
  return { ...layout, namesThreads, rows, spans: rows.flatMap((row) => row.spans), height: top + 4 };
}

function loadLayouts() {
  const spans = Map.groupBy(chartRows("spans"), (span) => span.row);
  const rows = chartRows("rows").map((row, id) => ({ ...row, label: rowLabel(row), spans: spans.get(id) ?? [] }));
  const rowsOfLayout = (id) => rows.filter((row) => row.layout === id && row.spans.length);
  const all = chartRows("layouts").map((layout, id) => layOut(layout, rowsOfLayout(id)));
  return all.filter((layout) => layout.rows.length);
}

// Returns the index of the row's first span that lasts until this time, or else the number of its spans.
function firstEndingAfter(row, ns) {
  let low = 0,
    high = row.spans.length;
  while (low < high) {
    const middle = (low + high) >> 1;
    if (row.spans[middle].latestEnd < ns) low = middle + 1;
    else high = middle;
  }
  return low;
}

const distanceTo = (span, ns) => Math.max(span.start_ns - ns, ns - endOf(span), 0);

function nearestSpan(row, ns) {
  const index = firstEndingAfter(row, ns),
    before = row.spans[index - 1],
    after = row.spans[index];
  return !after || (before && distanceTo(before, ns) < distanceTo(after, ns)) ? before : after;
}

const linkedSpans = (layout, span) => (span?.link ? layout.spans.filter((other) => other.link === span.link) : []);

function describeSpan(span) {
  const name = span.name ?? "(unnamed)",
    isIdle = span.row.kind === "idle",
    isState = span.row.kind === "states";
  if (span.count > 1) {
    const pairs = [
      ["Thread", span.row.thread],
      ["Longest", name],
      ["In all", `${units.duration(span.covered_ns)} of ${units.duration(span.duration_ns)}`],
    ];
    return [`${units.count(span.count)} short ${isIdle ? "gaps" : isState ? "states" : "events"}`, pairs];
  }
  return [
    isIdle ? `Idle: ${name}` : isState ? capitalized(name) : name,
    [
      ["Thread", span.row.thread],
      [isState ? "Sampled for" : "Took", units.duration(span.duration_ns)],
      ["GIL held by", span.gil_holder],
      ["Meaning", isIdle && CATEGORIES.get(span.style)?.meaning],
      ["Category", span.row.kind === "stream" && span.style],
      [span.style === "transfer" ? "Size" : "Name", span.full_name !== name && span.full_name],
      ["Site", span.site],
    ],
  ];
}

class View {
  layout = null;
  from = 0;
  to = 1;
  width = 1;
  selected = null;
  linked = []; // These are the selected span's call and ops.
  marks = null; // This tests whether a span is marked.
  ruler = null; // This is [from, to] while the user measures a time.

  constructor(onChange) {
    this.onChange = onChange;
  }

  get length() {
    return this.to - this.from;
  }
  get left() {
    return this.width < 560 ? 84 : this.width >= 900 && this.layout.namesThreads ? 190 : 116;
  }
  get scale() {
    return (this.width - this.left) / this.length;
  }

  x(ns) {
    return this.left + (ns - this.from) * this.scale;
  }
  timeAt(x) {
    return this.from + (x - this.left) / this.scale;
  }

  spanAt(x, y) {
    const row = x >= this.left && this.layout.rows.find(({ top }) => y >= top && y < top + ROW_HEIGHT);
    const span = row && nearestSpan(row, this.timeAt(x));
    return span && distanceTo(span, this.timeAt(x)) * this.scale <= 3 ? span : null;
  }

  show(from, to) {
    const whole = Math.max(this.layout.duration_ns, 1);
    // Doubles cannot tell nanoseconds apart in a very long layout.
    const length = Math.min(Math.max(to - from, SHORTEST_VIEW_NS, whole / 2 ** 40), whole);
    this.from = clamp((from + to - length) / 2, 0, whole - length);
    this.to = this.from + length;
    this.onChange();
  }

  showAll() {
    this.show(0, this.layout.duration_ns);
  }
  pan(ns) {
    this.show(this.from + ns, this.to + ns);
  }

  zoom(factor, around = this.centre) {
    factor = Math.min(factor, this.length / SHORTEST_VIEW_NS);
    this.show(around - (around - this.from) / factor, around + (this.to - around) / factor);
  }

  // Returns the middle of the selected span if that is in view, and else of the view.
  get centre() {
    const middle = this.selected ? this.selected.start_ns + this.selected.duration_ns / 2 : NaN;
    return middle > this.from && middle < this.to ? middle : this.from + this.length / 2;
  }

  // `margin` is how many times its own length to show on each side.
  fit(span, margin) {
    this.show(span.start_ns - margin * span.duration_ns, endOf(span) + margin * span.duration_ns);
  }

  select(span) {
    this.selected = span;
    this.linked = linkedSpans(this.layout, span);
    if (span && (endOf(span) < this.from || span.start_ns > this.to))
      this.pan(span.start_ns - this.from - this.length / 2);
    this.onChange();
  }
}
