// Findings, and other tables whose rows read as paragraphs.

const findingsTable = () => report.tables.find((table) => table.key === "findings" && table.shape === "cards");

function codeBlock(code) {
  const block = el("pre", {}, code);
  function copy(event) {
    getSelection().selectAllChildren(block);
    navigator.clipboard?.writeText(code).then(
      () => setChildren(event.target, "Copied"),
      () => {},
    ); // else it stays selected
  }
  return el("dd", { class: "code" }, block, button("Copy", copy));
}

const paragraphs = (columns, row) =>
  el(
    "dl",
    { class: "facts" },
    columns.map((column) => {
      const text = cellText(column, column.cells[row]);
      return (
        text && [
          column.title && el("dt", {}, column.title),
          column.type === "code" ? codeBlock(text) : el("dd", {}, text),
        ]
      );
    }),
  );

function plainCard(table, row) {
  const [head, ...columns] = table.columns.filter((column) => column.shown);
  return el("article", { class: "card" }, el("h3", {}, cellText(head, head.cells[row])), paragraphs(columns, row));
}

function findingCard(table, finding, row) {
  const columns = table.columns.filter((column) => column.shown && !["title", "saving_ns"].includes(column.describes));
  const show = timeline?.layoutOfFinding(row) && (() => timeline.showFinding(row, finding.title));
  const onclick = (event) => show && !event.target.closest("button") && getSelection().isCollapsed && show();
  return el(
    "article",
    { class: "card panel", "data-finding": finding.id },
    el(
      "div",
      { class: "bar", onclick, style: { cursor: show ? "pointer" : "" } },
      el(
        "h3",
        {},
        el("span", { class: "number" }, `${row + 1}`),
        finding.title,
        " ",
        el("code", { class: "muted" }, finding.id),
      ),
      finding.saving_ns_text &&
        el("span", { class: `badge ${finding.saving_ns === null ? "" : "worth"}` }, capitalized(finding.saving_ns_text)),
      show && button("Show on the timeline", show, { class: "primary" }),
    ),
    paragraphs(columns, row),
  );
}

function findingsSection() {
  const table = findingsTable();
  if (!table) return null;
  const stalls = tableByKey("stalls"); // the evidence for a hang
  tablesShownElsewhere.add(table).add(stalls);
  return el(
    "section",
    {},
    el("h2", {}, table.title),
    rowsOf(table).map((finding, row) => findingCard(table, finding, row)),
    table.footnote && note(table.footnote),
    stalls && new TableView(stalls).node,
  );
}
