// The timeline's section: its controls, what is selected, and the finding that is being followed.

const FEW_MARKED = 100;

function layoutName(layout) {
  const { first_step: first, last_step: last } = layout;
  const steps = first === null ? "" : first === last ? `: step ${first}` : `: steps ${first}–${last}`;
  return `${layout.process ? `${layout.process} · ` : ""}${layout.title}${steps}`;
}

function layoutRemarks(layout) {
  return [
    layout.merged_below_ns && `To keep the page small, neighbours shorter than ${units.duration(layout.merged_below_ns)} are merged.`,
    layout.lacks_rows && "Some threads, streams or deep ranges are left out.",
    (layout.merged_below_ns || layout.lacks_rows) && "zernel export --format perfetto keeps every event.",
    layout.lacks_records && "Records from this time were lost, or left out by the selection.",
    !layout.rows.some((row) => row.kind === "stream") && "No GPU work was recorded in this time.",
  ]
    .filter(Boolean)
    .join(" ");
}

function keyHelp() {
  const keys = (...names) => names.map((name) => [el("kbd", {}, name), " "]);
  return el(
    "span",
    { class: "muted" },
    "Click an event to see what launched it, and drag to pan. ",
    el(
      "span",
      { class: "keys" },
      keys("Ctrl"),
      "+ wheel or ",
      keys("W", "S"),
      "zoom, ",
      keys("A", "D"),
      "pan, ",
      keys("Shift"),
      "+ drag measures, ",
      keys("←", "→", "↑", "↓"),
      "select, ",
      keys("F"),
      "fits, ",
      keys("0"),
      "resets.",
    ),
  );
}

function selectionDetails(view) {
  const span = view.selected;
  if (!span) return keyHelp();
  const [title, pairs] = describeSpan(span),
    call = view.linked.find((other) => other.row.kind === "calls");
  const launch =
    span === call
      ? ["Launched", view.linked.length > 1 && counted(view.linked.length - 1, "op")]
      : ["Launched by", call && `${call.name}, ${units.duration(span.start_ns - call.start_ns)} before it started`];
  return [el("strong", {}, title), facts([...pairs, launch])];
}

class Timeline {
  view = new View(() => this.update());
  overview = el("canvas", { class: "overview", "aria-hidden": true });
  tracks = el("canvas", {
    class: "tracks",
    tabindex: 0,
    role: "application",
    "aria-label": "Timeline. Arrow keys select events.",
  });
  extent = el("span", { class: "muted extent" });
  banner = el("div", { class: "bar marks-banner", role: "status", hidden: "" });
  selection = el("div", { class: "selection", "aria-live": "polite" });
  footer = el("div", { class: "stack" });
  marked = []; // longest first

  constructor(layouts) {
    const { view } = this;
    this.layouts = layouts;
    this.picker = choicePicker("Steps shown", layouts.map(layoutName), (index) => this.open(layouts[index]));
    this.finder = searchBox("Find events", (query) => this.search(query), {
      onkeydown: (event) => event.key === "Enter" && this.selectNextMarked(),
    });
    this.section = panel(
      "Timeline",
      [
        this.extent,
        this.picker,
        this.finder,
        button("−", () => view.zoom(1 / 2), { "aria-label": "Zoom out" }),
        button("+", () => view.zoom(2), { "aria-label": "Zoom in" }),
        button("Reset", () => view.showAll()),
      ],
      this.banner,
      el("div", { class: "timeline" }, this.overview, this.tracks),
      this.selection,
      this.footer,
    );
    handleTracksInput(this.tracks, view);
    handleOverviewInput(this.overview, view);
    this.picker.choose(0);
    new ResizeObserver(() => this.update()).observe(this.section);
    addEventListener("themechange", () => this.update());
  }

  update() {
    const { view } = this;
    setChildren(this.extent, `${units.duration(view.length)} in view`);
    if (this.described !== view.selected) setChildren(this.selection, selectionDetails(view));
    this.described = view.selected;
    this.frame ||= requestAnimationFrame(() => {
      this.frame = 0;
      view.width = Math.max(this.tracks.clientWidth, 200);
      paintOverview(this.overview, view);
      paintTracks(this.tracks, view);
    });
  }

  open(layout) {
    Object.assign(this.view, { layout, selected: null, linked: [] });
    this.tracks.style.height = `${layout.height}px`;
    const causes = layout.spans.filter((span) => span.row.kind === "idle").map((span) => span.style);
    setChildren(this.footer, categoryLegend(causes), layoutRemarks(layout) && note(layoutRemarks(layout)));
    this.view.showAll();
    this.unmark();
  }

  // Makes the spans that pass the test stand out.
  mark(test, title, otherwise) {
    this.marked = this.view.layout.spans.filter(test).sort((a, b) => b.duration_ns - a.duration_ns);
    this.view.marks = this.marked.length ? test : null;
    const count = sum(this.marked, (span) => span.count);
    setChildren(
      this.banner,
      el("span", {}, el("strong", {}, title), count ? ` · ${counted(count, "event")} marked` : ` · ${otherwise}`),
      count && button("Next longest", () => this.selectNextMarked()),
      button("Clear", () => {
        this.unmark();
        this.tracks.focus({ preventScroll: true }); // since the button goes
      }),
    );
    this.banner.hidden = false;
    this.update();
  }

  unmark() {
    this.marked = [];
    this.view.marks = null;
    this.finder.value = "";
    this.banner.hidden = true;
    this.update();
  }

  selectNextMarked() {
    const span = this.marked[(this.marked.indexOf(this.view.selected) + 1) % this.marked.length];
    if (!span) return;
    this.view.select(span);
    this.view.fit(span, this.marked.length > FEW_MARKED ? 10 : 1.5);
  }

  search(query) {
    if (!query) return this.unmark();
    const cache = new Map();
    const contains = (text) =>
      cache.get(text) ?? cache.set(text, Boolean(text?.toLowerCase().includes(query))).get(text);
    this.mark(
      (span) => contains(span.name) || contains(span.full_name) || contains(span.site),
      `“${query}”`,
      "nothing in these steps matches",
    );
  }

  reveal(layout) {
    this.picker.choose(this.layouts.indexOf(layout));
    this.section.scrollIntoView();
    this.tracks.focus({ preventScroll: true });
    tooltip.hide();
  }

  // Findings go by their place in the report.
  layoutOfFinding(finding) {
    return finding < 31 && this.layouts.find((layout) => layout.findings & (1 << finding));
  }

  showFinding(finding, title) {
    this.reveal(this.layoutOfFinding(finding));
    this.mark(
      (span) => span.findings & (1 << finding),
      title,
      "no single event is at fault, so this shows the steps that it concerns",
    );
    // A few events are best seen close up, and many as a pattern.
    if (this.marked.length <= FEW_MARKED) this.selectNextMarked();
  }

  layoutOfStep(process_index, index) {
    return this.layouts.find(
      (layout) =>
        layout.process_index === process_index && layout.first_step !== null && layout.first_step <= index && index <= layout.last_step,
    );
  }

  showStep(process_index, index) {
    this.reveal(this.layoutOfStep(process_index, index));
    const step = this.view.layout.spans.findLast((span) => span.style === "step" && span.step === index);
    if (step) this.view.fit(step, 0.02);
  }
}

const layouts = loadLayouts();
const timeline = layouts.length ? new Timeline(layouts) : null;

function timelineSection() {
  if (!rowsOf(tableByKey("run"))[0]?.from_digests) return timeline?.section;
  return panel(
    "Timeline",
    [],
    note("A digest keeps no events. For a timeline and flame graphs, analyse a rank's trace."),
  );
}
