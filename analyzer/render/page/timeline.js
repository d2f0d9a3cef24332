// The timeline's section: its controls, what is selected, and the finding that is being followed.

const FEW_MARKED = 100;

function sheetName(sheet) {
  const { first_step: first, last_step: last } = sheet;
  const steps = first === null ? "" : first === last ? `: step ${first}` : `: steps ${first}–${last}`;
  return `${sheet.process ? `${sheet.process} · ` : ""}${sheet.title}${steps}`;
}

function sheetRemarks(sheet) {
  return [
    sheet.grain_ns && `To keep the page small, neighbours shorter than ${units.duration(sheet.grain_ns)} are merged.`,
    sheet.lacks_rows && "Some threads, streams or deep ranges are left out.",
    (sheet.grain_ns || sheet.lacks_rows) && "zernel export --format perfetto keeps every event.",
    sheet.has_holes && "Records from this time were lost, or left out by the selection.",
    !sheet.rows.some((row) => row.kind === "stream") && "No GPU work was recorded in this time.",
  ]
    .filter(Boolean)
    .join(" ");
}

function keyHelp() {
  const keys = (...names) => names.map((name) => [el("kbd", {}, name), " "]);
  return el(
    "span",
    { class: "soft" },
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
  extent = el("span", { class: "soft extent" });
  banner = el("div", { class: "bar following", role: "status", hidden: "" });
  selection = el("div", { class: "selection", "aria-live": "polite" });
  footer = el("div", { class: "stack" });
  marked = []; // longest first

  constructor(sheets) {
    const { view } = this;
    this.sheets = sheets;
    this.picker = chooser("Steps shown", sheets.map(sheetName), (index) => this.open(sheets[index]));
    this.finder = searchBox("Find events", (query) => this.search(query), {
      onkeydown: (event) => event.key === "Enter" && this.visitNext(),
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
    steerTracks(this.tracks, view);
    steerOverview(this.overview, view);
    this.picker.choose(0);
    new ResizeObserver(() => this.update()).observe(this.section);
    addEventListener("themechange", () => this.update());
  }

  update() {
    const { view } = this;
    refill(this.extent, `${units.duration(view.length)} in view`);
    if (this.described !== view.selected) refill(this.selection, selectionDetails(view));
    this.described = view.selected;
    this.frame ||= requestAnimationFrame(() => {
      this.frame = 0;
      view.width = Math.max(this.tracks.clientWidth, 200);
      paintOverview(this.overview, view);
      paintTracks(this.tracks, view);
    });
  }

  open(sheet) {
    Object.assign(this.view, { sheet, selected: null, linked: [] });
    this.tracks.style.height = `${sheet.height}px`;
    const causes = sheet.spans.filter((span) => span.row.kind === "idle").map((span) => span.style);
    refill(this.footer, categoryLegend(causes), sheetRemarks(sheet) && note(sheetRemarks(sheet)));
    this.view.showAll();
    this.unmark();
  }

  // Makes the spans that pass the test stand out.
  mark(test, title, otherwise) {
    this.marked = this.view.sheet.spans.filter(test).sort((a, b) => b.duration_ns - a.duration_ns);
    this.view.marks = this.marked.length ? test : null;
    const count = sum(this.marked, (span) => span.count);
    refill(
      this.banner,
      el("span", {}, el("strong", {}, title), count ? ` · ${counted(count, "event")} marked` : ` · ${otherwise}`),
      count && button("Next longest", () => this.visitNext()),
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

  visitNext() {
    const span = this.marked[(this.marked.indexOf(this.view.selected) + 1) % this.marked.length];
    if (!span) return;
    this.view.select(span);
    this.view.fit(span, this.marked.length > FEW_MARKED ? 10 : 1.5);
  }

  search(query) {
    if (!query) return this.unmark();
    const verdicts = new Map();
    const holds = (text) =>
      verdicts.get(text) ?? verdicts.set(text, Boolean(text?.toLowerCase().includes(query))).get(text);
    this.mark(
      (span) => holds(span.name) || holds(span.full_name) || holds(span.site),
      `“${query}”`,
      "nothing in these steps matches",
    );
  }

  reveal(sheet) {
    this.picker.choose(this.sheets.indexOf(sheet));
    this.section.scrollIntoView();
    this.tracks.focus({ preventScroll: true });
    tooltip.hide();
  }

  // Findings go by their place in the report.
  canFollow(finding) {
    return finding < 31 && this.sheets.find((sheet) => sheet.findings & (1 << finding));
  }

  follow(finding, title) {
    this.reveal(this.canFollow(finding));
    this.mark(
      (span) => span.findings & (1 << finding),
      title,
      "no single event is at fault, so this shows the steps that it concerns",
    );
    // A few events are best seen close up, and many as a pattern.
    if (this.marked.length <= FEW_MARKED) this.visitNext();
  }

  hasStep(sitter, index) {
    return this.sheets.find(
      (sheet) =>
        sheet.sitter === sitter && sheet.first_step !== null && sheet.first_step <= index && index <= sheet.last_step,
    );
  }

  showStep(sitter, index) {
    this.reveal(this.hasStep(sitter, index));
    const step = this.view.sheet.spans.findLast((span) => span.style === "step" && span.step === index);
    if (step) this.view.fit(step, 0.02);
  }
}

const sheets = loadSheets();
const timeline = sheets.length ? new Timeline(sheets) : null;

function timelineSection() {
  if (!rowsOf(tableCalled("run"))[0]?.from_digests) return timeline?.section;
  return panel(
    "Timeline",
    [],
    note("A digest keeps no events. For a timeline and flame graphs, analyse a rank's trace."),
  );
}
