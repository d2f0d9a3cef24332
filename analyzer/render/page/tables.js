// Shows every table of the report, sortable and searchable. Nothing here knows what a table is about.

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

// Draws a share as a bar. With a tone it is a change, and its bar grows left or right from the middle.
function meter(share, tone) {
  const width = Math.abs(share) * (tone ? 0.5 : 1),
    left = !tone ? 0 : share < 0 ? 0.5 - width : 0.5;
  const style = { marginLeft: percent(left), width: percent(Math.min(width, 1)) };
  return el("td", { class: "meter" }, el("div", { class: tone, style }));
}

class TableView {
  tbody = el("tbody");
  more = button("", () => this.showMore());
  count = el("span", { class: "muted" });
  limit = FIRST_ROWS;

  constructor(table) {
    this.table = table;
    this.columns = table.columns.filter((column) => column.shown);
    this.order = this.rows = range(table.length);
    this.fullNames = table.columns.find((column) => column.key === "name" && !column.shown)?.cells;
    this.changes = table.shape === "ranking" && table.columns.find((column) => column.key === "change_ns")?.cells;
    this.headers = this.columns.map((column, index) => {
      const title = column.title && button(column.title, () => this.sort(index));
      return el("th", { class: this.classOf(column, index), scope: "col" }, title);
    });
    const summary = el("summary", {}, el("h3", {}, table.title), this.count);
    const footer = el("div", { class: "bar" }, table.footnote && note(table.footnote), this.more);
    const body = el("div", { class: "stack" }, this.content(), footer);
    this.node = el("details", { class: "panel", "data-table": table.key }, summary, body);
    this.search("");
  }

  content() {
    const { table } = this;
    if (table.shape === "record") return paragraphs(this.columns, 0);
    if (table.shape === "cards") return range(table.length).map((row) => plainCard(table, row));
    return scrollingTable([this.changes && el("th"), this.headers], this.tbody);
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
    const classes = `${this.classOf(column, index)}${isLong ? " long" : ""}${value === null ? " muted" : ""}`;
    const title = column.key === "short_name" && this.fullNames ? this.fullNames[row] : text.length > 240 ? text : null;
    return el("td", { class: classes, title }, column.type === "prose" ? text : shortened(text, 240));
  }

  draw() {
    const { table, changes } = this,
      shown = this.rows.slice(0, this.limit),
      hidden = this.rows.length - shown.length;
    this.more.hidden = !this.isGrid || !hidden;
    if (!this.isGrid) return;

    const maxChange = changes && largest(changes, Math.abs);
    const changeMeter = (row) => changes && meter(changes[row] / maxChange || 0, changes[row] > 0 ? "bad" : "good");
    const cells = (row) => this.columns.map((column, index) => this.cell(column, index, row));
    const tableRow = (row) => el("tr", {}, changeMeter(row), cells(row));
    setChildren(this.tbody, shown.map(tableRow));
    setChildren(this.more, `Show ${Math.min(hidden, MORE_ROWS)} more`);
    const kept = table.length < table.total_rows ? `the first ${units.count(table.length)} of ` : "";
    setChildren(this.count, this.query && `${this.rows.length} found in `, kept, counted(table.total_rows, "row"));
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
  const tables = report.tables.filter((table) => table.title && !tablesShownElsewhere.has(table));
  const views = tables.map((table) => new TableView(table));
  if (!views.length) return null;
  const nothing = el("p", { class: "muted", hidden: "" }, "No row matches.");
  const finder = searchBox("Search all tables", (query) => {
    views.forEach((view) => view.search(query));
    nothing.hidden = views.some((view) => !view.node.hidden);
  });
  const nodes = views.map((view) => view.node);
  return el("section", { style: { minHeight: "70vh" } }, titleBar("Tables", finder), nodes, nothing);
}
