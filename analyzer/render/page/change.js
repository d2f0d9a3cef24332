// Charts a diff's change in step time, with its interval.

const CHANGE_ROW_HEIGHT = 46;

const describeChange = (row) => [
  capitalized(row.statistic_text),
  [
    ["A", units.duration(row.a_ns)],
    ["B", units.duration(row.b_ns)],
    ["Against A", row.change_text],
    ["95% interval", row.change_low_text],
  ],
];

function drawChanges(rows, box) {
  const extremes = rows.flatMap((row) => [row.change, row.change_low, row.change_high]);
  const maxChange = 1.15 * Math.max(0.02, largest(extremes, Math.abs));
  const x = (change) => box.left + (box.width * (change + maxChange)) / (2 * maxChange);
  const items = rows.map((row, index) => {
    const low = x(row.change_low ?? row.change),
      high = x(row.change_high ?? row.change),
      y = box.top + CHANGE_ROW_HEIGHT * index + 22;
    return { row, describe: () => describeChange(row), x: low - 5, y, width: high - low + 10, height: 14 };
  });
  const bands = items.map(({ row, x: left, y, width, height }) => {
    const fill = { faster: "var(--good)", slower: "var(--bad)" }[row.verdict] ?? "var(--muted)";
    const times = `${units.duration(row.a_ns)} → ${units.duration(row.b_ns)}, ${row.change_text}`;
    return [
      svg("text", { class: "caption", x: box.left, y: y - 7 }, `${capitalized(row.statistic_text)}: ${times}`),
      svg("rect", { x: left, y, width, height, rx: 7, opacity: 0.3, style: { fill } }),
      svg("circle", { cx: x(row.change), cy: y + 7, r: 5, style: { fill } }),
    ];
  });

  const ticks = ticksBetween(-100 * maxChange, 100 * maxChange, roundStep(200 * maxChange, box.width / 80));
  const tickX = (tick) => x(tick / 100);
  const grid = ticks.map((tick) => line(tick ? "grid" : "guide", tickX(tick), box.top, tickX(tick), box.bottom));
  return { items, shapes: [grid, xAxis(box, ticks, tickX, (tick) => `${signed(tick, String)}%`), bands] };
}

function changeSection() {
  const rows = rowsOf(tableByKey("step_time")).filter((row) => row.change !== null);
  if (!rows.length) return null;
  const chart = plot({ label: "The change from A to B", height: 40 + CHANGE_ROW_HEIGHT * rows.length, left: 14 });
  chart.show((box) => drawChanges(rows, box));
  const help = note("Changes are shares of A's time, so left of 0% is faster. The band is the 95% interval.");
  return panel("The change from A to B", [], chart, help);
}
