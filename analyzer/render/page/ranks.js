// Draws a heat map of the ranks, with each figure against the median of the ranks that do the same work.

const FULL_HEAT = 0.3,
  MOST_LISTED_RANKS = 16;

function median(values) {
  const sorted = values.filter((value) => value !== null).sort((a, b) => a - b);
  return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
}

// Returns a function that gives a rank's difference from the median, and that as a share. A time is divided by the
// whole step, so that a small part which varies much does not stand out.
function deviations(ranks, column) {
  const roles = new Map(
    [...Map.groupBy(ranks, (rank) => rank.role)].map(([role, peers]) => {
      const middle = median(peers.map((peer) => peer[column.key]));
      return [role, { middle, whole: column.type === "duration" ? median(peers.map((peer) => peer.time_ns)) : middle }];
    }),
  );
  return (rank) => {
    const { middle, whole } = roles.get(rank.role),
      difference = rank[column.key] === null ? 0 : rank[column.key] - middle;
    return { difference, share: difference / whole || 0 };
  };
}

function heatColour(share) {
  const strength = clamp(Math.abs(share) / FULL_HEAT, 0, 1) ** 0.7;
  return `color-mix(in srgb, ${share > 0 ? COLOURS.input : COLOURS.compute} ${70 * strength}%, var(--inset))`;
}

const describeRank = (rank, { column, deviation }) => [
  rank.device_text ?? "",
  [
    ["Host", rank.host],
    [column.title, cellText(column, rank[column.key])],
    ["Against the median", signed(deviation(rank).difference, units[column.type])],
    ["Outlier", rank.difference],
  ],
];

// Returns the properties that colour a cell and give it a tooltip.
const heatProperties = (rank, measure) => ({
  style: { background: heatColour(measure.deviation(rank).share) },
  ...tooltipHandlers(() => describeRank(rank, measure)),
});

function heatTable(ranks, measures) {
  function row(rank) {
    const text = ({ column }) => cellText(column, rank[column.key]);
    const cell = (measure) => el("td", { class: "numeric", ...heatProperties(rank, measure) }, text(measure));
    return el("tr", {}, el("th", { scope: "row" }, rank.device_text), measures.map(cell));
  }
  const headers = measures.map(({ column }) => el("th", { class: "numeric", scope: "col" }, column.title));
  return scrollingTable([el("th"), headers], el("tbody", {}, ranks.map(row)), { class: "heat" });
}

// Draws a square for each rank, in blocks of eight as on most hosts.
function heatGrid(ranks, measure) {
  const squares = ranks.map((rank) => el("span", heatProperties(rank, measure)));
  let current = -1;
  function onkeydown(event) {
    const step = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -8, ArrowDown: 8 }[event.key];
    if (!step) return;
    event.preventDefault();
    squares[current]?.classList.remove("current");
    current = clamp(current + step, 0, ranks.length - 1);
    squares[current].classList.add("current");
    tooltip.showBeside(squares[current], describeRank(ranks[current], measure));
  }
  const blockAt = (first) => el("div", {}, squares.slice(first, first + 8));
  const blocks = range(Math.ceil(ranks.length / 8)).map((block) => blockAt(8 * block));
  const grid = el("div", { class: "heat-grid", tabindex: 0, role: "group", onkeydown }, blocks);
  return setProperties(grid, { "aria-label": "Ranks. Arrow keys read the values.", onblur: () => tooltip.hide() });
}

function ranksSection() {
  const table = tableByKey("ranks"),
    ranks = rowsOf(table).sort((a, b) => a.rank - b.rank || a.device - b.device);
  const measures = (table?.columns ?? [])
    .filter((column) => column.shown && column.key && ["duration", "count", "bytes"].includes(column.type))
    .map((column) => ({ column, deviation: deviations(ranks, column) }));
  if (ranks.length < 2 || !measures.length) return null;
  const colours = { "above the median": heatColour(1), "below it": heatColour(-1) };
  const footer = [legend(Object.entries(colours)), note(table.footnote)];
  if (ranks.length <= MOST_LISTED_RANKS) return panel("Ranks", [], heatTable(ranks, measures), footer);

  const body = el("div"),
    heat = (measure) => largest(ranks, (rank) => measure.deviation(rank).share);
  const choices = measures.map((measure) => [measure.column.title, measure]);
  const picker = choicePicker("Figure", choices, (measure) => setChildren(body, heatGrid(ranks, measure)));
  picker.choose(measures.map(heat).indexOf(largest(measures, heat)));
  return panel("Ranks", [note(`${counted(ranks.length, "GPU")}, in order of rank`), picker], body, footer);
}
