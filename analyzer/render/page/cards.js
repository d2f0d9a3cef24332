// Shows findings, and other tables whose rows read as paragraphs, as cards.

const findingsTable = () => report.tables.find((table) => table.key === "findings" && table.shape === "cards");

function codeBlock(code) {
  const block = el("pre", {}, code);
  function copy(event) {
    getSelection().selectAllChildren(block);
    const confirm = () => setChildren(event.target, "Copied");
    navigator.clipboard?.writeText(code).then(confirm, () => {}); // If copying is refused, the code stays selected.
  }
  return el("dd", { class: "code" }, block, button("Copy", copy));
}

function paragraphs(columns, row) {
  function paragraph(column) {
    const text = cellText(column, column.cells[row]),
      title = column.title && el("dt", {}, column.title);
    return text && [title, column.type === "code" ? codeBlock(text) : el("dd", {}, text)];
  }
  return el("dl", { class: "facts" }, columns.map(paragraph));
}

function plainCard(table, row) {
  const [head, ...columns] = table.columns.filter((column) => column.shown);
  return el("article", { class: "card" }, el("h3", {}, cellText(head, head.cells[row])), paragraphs(columns, row));
}

function findingCard(table, finding, row) {
  const columns = table.columns.filter((column) => column.shown && !["title", "saving_ns"].includes(column.describes));
  const show = timeline?.layoutOfFinding(row) && (() => timeline.showFinding(row, finding.title));
  const onclick = (event) => show && !event.target.closest("button") && getSelection().isCollapsed && show();
  const number = el("span", { class: "number" }, `${row + 1}`),
    worth = finding.saving_ns_text;
  const header = el(
    "div",
    { class: "bar", onclick, style: { cursor: show ? "pointer" : "" } },
    el("h3", {}, number, finding.title, " ", el("code", { class: "muted" }, finding.id)),
    worth && el("span", { class: `badge ${finding.saving_ns === null ? "" : "worth"}` }, capitalized(worth)),
    show && button("Show on the timeline", show, { class: "primary" }),
  );
  return el("article", { class: "card panel", "data-finding": finding.id }, header, paragraphs(columns, row));
}

function findingsSection() {
  const table = findingsTable();
  if (!table) return null;
  const stalls = tableByKey("stalls"); // This is the evidence for a hang.
  tablesShownElsewhere.add(table).add(stalls);
  const cards = rowsOf(table).map((finding, row) => findingCard(table, finding, row));
  const footer = [table.footnote && note(table.footnote), stalls && new TableView(stalls).node];
  return el("section", {}, el("h2", {}, table.title), cards, footer);
}
