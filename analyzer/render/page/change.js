// A diff's change in step time, with its interval, against no change.

function changeSection() {
  const rows = rowsOf(tableByKey("step_time")).filter((row) => row.change !== null);
  if (!rows.length) return null;
  const ROW_HEIGHT = 46;
  const maxChange =
    1.15 * largest(rows, (row) => Math.max(0.02, ...[row.change, row.change_low, row.change_high].map(Math.abs)));
  const chart = plot({ label: "The change from A to B", height: 40 + ROW_HEIGHT * rows.length, left: 14 });

  chart.show((box) => {
    const x = (value) => box.left + ((box.right - box.left) * (value + maxChange)) / (2 * maxChange);
    const ticks = ticksBetween(-100 * maxChange, 100 * maxChange, roundStep(200 * maxChange, (box.right - box.left) / 80));
    const items = rows.map((row, index) => {
      const low = x(row.change_low ?? row.change),
        high = x(row.change_high ?? row.change);
      const describe = () => [
        capitalized(row.statistic_text),
        [
          ["A", units.duration(row.a_ns)],
          ["B", units.duration(row.b_ns)],
          ["Against A", row.change_text],
          ["95% interval", row.change_low_text],
        ],
      ];
      return { row, describe, x: low - 5, y: box.top + ROW_HEIGHT * index + 22, width: high - low + 10, height: 14 };
    });
    const shapes = items.map(({ row, ...bar }) => {
      const fill = { faster: "var(--good)", slower: "var(--bad)" }[row.verdict] ?? "var(--muted)";
      return [
        svg(
          "text",
          { x: box.left, y: bar.y - 7, style: { fill: "var(--text)", fontSize: "13px" } },
          `${capitalized(row.statistic_text)}: ${units.duration(row.a_ns)} → ${units.duration(row.b_ns)}, ${row.change_text}`,
        ),
        svg("rect", { x: bar.x, y: bar.y, width: bar.width, height: bar.height, rx: 7, opacity: 0.3, style: { fill } }),
        svg("circle", { cx: x(row.change), cy: bar.y + 7, r: 5, style: { fill } }),
      ];
    });
    const verticalLine = (value, style) =>
      svg("line", { class: style, x1: x(value), x2: x(value), y1: box.top, y2: box.bottom });
    return {
      items,
      shapes: [
        ticks.map((tick) => verticalLine(tick / 100, tick ? "grid" : "guide")),
        xAxis(
          box,
          ticks,
          (tick) => x(tick / 100),
          (tick) => `${signed(tick, String)}%`,
        ),
        shapes,
      ],
    };
  });
  const help = note("Changes are shares of A's time, so left of 0% is faster. The band is the 95% interval.");
  return panel("The change from A to B", [], chart, help);
}
