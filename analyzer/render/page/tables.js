// Every table of the report, sortable and searchable. Nothing here knows what a table is about.

const FIRST_ROWS = report.top || 10,
  MORE_ROWS = 100;

// A figure in words, such as "+1.2 ms", sorts by the number that it describes.
function sortKeys(table, column) {
  const source = column.type === "figure" && table.columns.find(({ key }) => key && key === column.describes);
  return (source || column).cells;
}

const collator = new Intl.Collator("en", { numeric: true });

// Unknown values come last either way.
const comparing = (keys, sign) => (a, b) =>
  keys[a] === null || keys[b] === null
    ? (keys[a] === null) - (keys[b] === null)
    : sign * (typeof keys[a] === "string" ? collator.compare(keys[a], keys[b]) : keys[a] - keys[b]);

function meter(share, tone) {
  const width = Math.abs(share) * (tone ? 0.5 : 1),
    left = !tone ? 0 : share < 0 ? 0.5 - width : 0.5;
  return el(
    "td",
    { class: "meter" },
    el("div", { class: tone, style: { marginLeft: percent(left), width: percent(Math.min(width, 1)) } }),
  );
}

class TableView {
  body = el("div", { class: "stack" });
  count = el("span", { class: "muted" });
  limit = FIRST_ROWS;

  constructor(table) {
    this.table = table;
    this.columns = table.columns.filter((column) => column.shown);
    this.order = this.rows = range(table.length);
    this.fullNames = table.columns.find((column) => column.key === "name" && !column.shown)?.cells;
    this.changes = table.shape === "ranking" && table.columns.find((column) => column.key === "change_ns")?.cells;
    this.headers = this.columns.map((column, index) =>
      el(
        "th",
        { class: this.classOf(column, index), scope: "col" },
        column.title && button(column.title, () => this.sort(index)),
      ),
    );
    this.tbody = el("tbody");
    this.more = button("", () => this.showMore());
    this.node = el(
      "details",
      { class: "panel", "data-table": table.key },
      el("summary", {}, el("h3", {}, table.title), this.count),
      this.body,
    );
    setChildren(this.body, this.content(), el("div", { class: "bar" }, table.footnote && note(table.footnote), this.more));
    this.search("");
  }

  content() {
    const { table } = this;
    if (table.shape === "record") return paragraphs(this.columns, 0);
    if (table.shape === "cards") return range(table.length).map((row) => plainCard(table, row));
    const head = el("thead", {}, el("tr", {}, this.changes && el("th"), this.headers));
    return el("div", { class: "scroller" }, el("table", {}, head, this.tbody));
  }

  get isGrid() {
    return ["list", "ranking"].includes(this.table.shape);
  }

  classOf(column, index) {
    if (isNumeric(column)) return "numeric";
    return `${column.type === "drawing" ? "drawing" : ""} ${index === this.columns.length - 1 ? "filler" : ""}`;
  }

  cell(column, index, row) {
    const value = column.cells[row],
      text = cellText(column, value);
    if (column.type === "bar") return meter(value ?? 0);
    const isLong = column.type !== "drawing" && text.length > 40;
    return el(
      "td",
      {
        class: `${this.classOf(column, index)}${isLong ? " long" : ""}${value === null ? " muted" : ""}`,
        title: column.key === "short_name" && this.fullNames ? this.fullNames[row] : text.length > 240 ? text : null,
      },
      column.type === "prose" ? text : shortened(text, 240),
    );
  }

  draw() {
    const { table, changes } = this,
      shown = this.rows.slice(0, this.limit),
      hidden = this.rows.length - shown.length;
    const maxChange = changes && largest(changes, Math.abs);
    if (this.isGrid) {
      setChildren(
        this.tbody,
        shown.map((row) =>
          el(
            "tr",
            {},
            changes && meter(changes[row] / maxChange || 0, changes[row] > 0 ? "bad" : "good"),
            this.columns.map((column, index) => this.cell(column, index, row)),
          ),
        ),
      );
    }
    this.more.hidden = !this.isGrid || !hidden;
    setChildren(this.more, `Show ${Math.min(hidden, MORE_ROWS)} more`);
    const kept = table.length < table.total_rows ? `the first ${units.count(table.length)} of ` : "";
    setChildren(
      this.count,
      this.isGrid && [this.query && `${this.rows.length} found in `, kept, counted(table.total_rows, "row")],
    );
  }

  showMore() {
    this.limit += MORE_ROWS;
    this.draw();
  }

  sort(index) {
    const header = this.headers[index],
      column = this.columns[index],
      was = header.getAttribute("aria-sort");
    const ascends = was ? was === "descending" : !isNumeric(column) || column.type === "id";
    this.headers.forEach((other) => other.removeAttribute("aria-sort"));
    header.setAttribute("aria-sort", ascends ? "ascending" : "descending");
    this.order = range(this.table.length).sort(comparing(sortKeys(this.table, column), ascends ? 1 : -1));
    this.filter();
  }

  // Hidden columns count too, so a kernel is found by any part of its full name.
  filter() {
    const contains = (text) => text?.toLowerCase().includes(this.query);
    const texts = this.table.columns.filter((column) => column.is_text);
    this.rows =
      !this.query || contains(this.table.title)
        ? this.order
        : this.order.filter((row) => texts.some((column) => contains(column.cells[row])));
    this.draw();
  }

  search(query) {
    this.query = query;
    this.filter();
    this.node.hidden = !this.rows.length;
    this.node.open = Boolean(query || this.table.in_overview);
  }
}

function tablesSection() {
  const views = report.tables
    .filter((table) => table.title && !tablesShownElsewhere.has(table))
    .map((table) => new TableView(table));
  if (!views.length) return null;
  const nothing = el("p", { class: "muted", hidden: "" }, "No row matches.");
  const finder = searchBox("Search all tables", (query) => {
    views.forEach((view) => view.search(query));
    nothing.hidden = views.some((view) => !view.node.hidden);
  });
  return el(
    "section",
    { style: { minHeight: "70vh" } },
    titleBar("Tables", finder),
    views.map((view) => view.node),
    nothing,
  );
}
