// Builds the timeline's section, with its controls, the selected event, and the marks of a finding or a search.

const FEW_MARKED = 100;

function layoutName(layout) {
  const { first_step: first, last_step: last } = layout;
  const steps = first === null ? "" : first === last ? `: step ${first}` : `: steps ${first}–${last}`;
  return `${layout.process ? `${layout.process} · ` : ""}${layout.title}${steps}`;
}

function layoutRemarks(layout) {
  const mergedNs = layout.merged_below_ns;
  const remarks = [
    mergedNs && `To keep the page small, neighbours shorter than ${units.duration(mergedNs)} are merged.`,
    layout.lacks_rows && "Some threads, streams or deep ranges are left out.",
    layout.rows.some((row) => row.kind === "states") &&
      "Threads' states come from samples, and are blank where none was taken.",
    layout.waiting_threads && `Left out: ${counted(layout.waiting_threads, "thread")} not seen at work.`,
    layout.surplus_threads && `There is no room for ${counted(layout.surplus_threads, "less busy thread")}.`,
    (mergedNs || layout.lacks_rows || layout.surplus_threads) && "zernel export --format perfetto keeps every event.",
    layout.lacks_records && "Records from this time were lost, or left out by the selection.",
    !layout.rows.some((row) => row.kind === "stream") && "No GPU work was recorded in this time.",
  ];
  return remarks.filter(Boolean).join(" ");
}

function stateLegend(layout) {
  const spans = layout.spans.filter((span) => span.row.kind === "states"),
    names = new Map(spans.map((span) => [span.style, span.name]));
  const keys = Object.keys(COLOURS).filter((key) => names.has(key));
  return keys.length && legend(keys.map((key) => [`thread: ${names.get(key)}`, colourOf(key)]));
}

function keyHelp() {
  const help =
    "[Ctrl] + wheel or [W] [S] zoom, [A] [D] pan, [Shift] + drag measures, " +
    "[←] [→] [↑] [↓] select, [F] fits, [0] resets.";
  const parts = help.split(/[[\]]/).map((part, index) => (index % 2 ? el("kbd", {}, part) : part));
  const keys = el("span", { class: "keys" }, parts);
  return el("span", { class: "muted" }, "Click an event to see what launched it, and drag to pan. ", keys);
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
  marked = []; // The longest comes first.

  constructor(layouts) {
    const { view } = this;
    this.layouts = layouts;
    this.finder = searchBox("Find events", (query) => this.search(query), {
      onkeydown: (event) => event.key === "Enter" && this.selectNextMarked(),
    });
    const choices = layouts.map((layout) => [layoutName(layout), layout]);
    this.picker = choicePicker("Steps shown", choices, (layout) => this.open(layout));
    const zoomButtons = [
      button("−", () => view.zoom(1 / 2), { "aria-label": "Zoom out" }),
      button("+", () => view.zoom(2), { "aria-label": "Zoom in" }),
      button("Reset", () => view.showAll()),
    ];
    const controls = [this.extent, this.picker, this.finder, zoomButtons],
      canvases = el("div", { class: "timeline" }, this.overview, this.tracks);
    this.section = panel("Timeline", controls, this.banner, canvases, this.selection, this.footer);
    handleTracksInput(this.tracks, view);
    handleOverviewInput(this.overview, view);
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
    const remarks = layoutRemarks(layout);
    setChildren(this.footer, categoryLegend(causes), stateLegend(layout), remarks && note(remarks));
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
        this.tracks.focus({ preventScroll: true }); // The button is about to vanish with the focus.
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
    const matches = (span) => [span.name, span.full_name, span.site, span.row.thread].some(contains);
    this.mark(matches, `“${query}”`, "nothing in these steps matches");
  }

  reveal(layout) {
    this.picker.choose(this.layouts.indexOf(layout));
    this.section.scrollIntoView();
    this.tracks.focus({ preventScroll: true });
    tooltip.hide();
  }

  // A finding is given by its index in the report, which is its bit in a mask.
  layoutOfFinding(finding) {
    return finding < 31 && this.layouts.find((layout) => layout.findings & (1 << finding));
  }

  showFinding(finding, title) {
    this.reveal(this.layoutOfFinding(finding));
    const otherwise = "no single event is at fault, so this shows the steps that it concerns";
    this.mark((span) => span.findings & (1 << finding), title, otherwise);
    // A few events are best seen close up, and many as a pattern.
    if (this.marked.length <= FEW_MARKED) this.selectNextMarked();
  }

  layoutOfStep({ process_index, index }) {
    const hasStep = (layout) => layout.first_step !== null && layout.first_step <= index && index <= layout.last_step;
    return this.layouts.find((layout) => layout.process_index === process_index && hasStep(layout));
  }

  showStep(step) {
    this.reveal(this.layoutOfStep(step));
    const span = this.view.layout.spans.findLast((other) => other.style === "step" && other.step === step.index);
    if (span) this.view.fit(span, 0.02);
  }
}

const layouts = loadLayouts();
const timeline = layouts.length ? new Timeline(layouts) : null;

function timelineSection() {
  if (!rowsOf(tableByKey("run"))[0]?.from_digests) return timeline?.section;
  const reason = note("A digest keeps no events. For a timeline and flame graphs, analyse a rank's trace.");
  return panel("Timeline", [], reason);
}
