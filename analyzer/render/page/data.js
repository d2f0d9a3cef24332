// Unpacks the report that html_data.c wrote, and finds its tables. Unknown values are null.

function unpackReport(packed) {
  const text = (id) => (id < 0 ? "" : packed.strings[id]);
  const textsOf = (object, keys) => Object.fromEntries(keys.map((key) => [key, text(object[key])]));
  const withTexts = (object, keys) => ({ ...object, ...textsOf(object, keys) });
  const unpackColumn = (column) => ({
    ...withTexts(column, ["key", "title", "describes"]),
    cells: column.is_text ? column.cells.map(text) : column.cells,
  });
  const unpackTable = (table) => ({
    ...withTexts(table, ["key", "title", "chart", "section", "footnote"]),
    columns: table.columns.map(unpackColumn),
    length: table.columns[0].cells.length,
  });
  return {
    ...packed,
    closing: text(packed.closing),
    cautions: packed.cautions.map(text),
    headline: packed.headline.map((sentence) => withTexts(sentence, ["text", "heading", "detail"])),
    tables: packed.tables.map(unpackTable),
  };
}

const report = unpackReport(JSON.parse(document.getElementById("data").textContent));

const range = (length) => Array.from({ length }, (_, index) => index);
const sum = (items, valueOf) => items.reduce((total, item) => total + valueOf(item), 0);
const largest = (items, valueOf) => items.reduce((most, item) => Math.max(most, valueOf(item)), 0);
const clamp = (value, low, high) => Math.max(low, Math.min(value, high));

// Returns an object for each row. A column that puts the column `key` in words is called `key_text`.
function rowsOf(table) {
  if (!table) return [];
  const columns = table.columns.map(({ key, describes, cells }) => [key ?? `${describes}_text`, cells]);
  return range(table.length).map((row) => Object.fromEntries(columns.map(([key, cells]) => [key, cells[row]])));
}

const tableByKey = (key) => report.tables.find((table) => table.key === key);
const chartRows = (name) => rowsOf(report.tables.find((table) => table.chart === name));

// A section adds here the tables that it shows in full, so that the list of tables leaves them out.
const tablesShownElsewhere = new Set();
