// A heat map of the ranks: each figure against the median of the ranks that do the same work.

const FULL_HEAT = 0.3,
  MOST_LISTED_RANKS = 16;

function median(values) {
  const sorted = values.filter((value) => value !== null).sort((a, b) => a - b);
  return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
}

// A function from a rank to its difference from the median, and that as a share. Times are set against the whole step,
// so that a small part which varies does not glow.
function deviations(ranks, column) {
  const roles = new Map(
    [...groupBy(ranks, (rank) => rank.role)].map(([role, peers]) => {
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

function heatTable(ranks, measures) {
  const cell = (rank, measure) =>
    el(
      "td",
      {
        class: "numeric",
        style: { background: heatColour(measure.deviation(rank).share) },
        ...tooltipHandlers(() => describeRank(rank, measure)),
      },
      cellText(measure.column, rank[measure.column.key]),
    );
  return el(
    "div",
    { class: "scroller" },
    el(
      "table",
      { class: "heat" },
      el(
        "thead",
        {},
        el(
          "tr",
          {},
          el("th"),
          measures.map(({ column }) => el("th", { class: "numeric", scope: "col" }, column.title)),
        ),
      ),
      el(
        "tbody",
        {},
        ranks.map((rank) =>
          el(
            "tr",
            {},
            el("th", { scope: "row" }, rank.device_text),
            measures.map((measure) => cell(rank, measure)),
          ),
        ),
      ),
    ),
  );
}

// A square for each rank, in blocks of eight as on most hosts.
function heatGrid(ranks, measure) {
  const squares = ranks.map((rank) =>
    el("span", {
      style: { background: heatColour(measure.deviation(rank).share) },
      ...tooltipHandlers(() => describeRank(rank, measure)),
    }),
  );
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
  return el(
    "div",
    {
      class: "heat-grid",
      tabindex: 0,
      role: "group",
      "aria-label": "Ranks. Arrow keys read the values.",
      onkeydown,
      onblur: () => tooltip.hide(),
    },
    range(Math.ceil(ranks.length / 8)).map((block) => el("div", {}, squares.slice(8 * block, 8 * block + 8))),
  );
}

function ranksSection() {
  const table = tableByKey("ranks"),
    ranks = rowsOf(table).sort((a, b) => a.rank - b.rank || a.device - b.device);
  const measures = (table?.columns ?? [])
    .filter((column) => column.shown && column.key && ["duration", "count", "bytes"].includes(column.type))
    .map((column) => ({ column, deviation: deviations(ranks, column) }));
  if (ranks.length < 2 || !measures.length) return null;
  const footer = [
    legend([
      ["above the median", heatColour(1)],
      ["below it", heatColour(-1)],
    ]),
    note(table.footnote),
  ];
  if (ranks.length <= MOST_LISTED_RANKS) return panel("Ranks", [], heatTable(ranks, measures), footer);

  const body = el("div"),
    heat = (measure) => largest(ranks, (rank) => measure.deviation(rank).share);
  const picker = choicePicker(
    "Figure",
    measures.map(({ column }) => column.title),
    (index) => setChildren(body, heatGrid(ranks, measures[index])),
  );
  picker.choose(measures.map(heat).indexOf(largest(measures, heat)));
  return panel("Ranks", [note(`${counted(ranks.length, "GPU")}, in order of rank`), picker], body, footer);
}
