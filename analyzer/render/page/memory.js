// Memory over time. Each bin stands at the highest that was held during it.

function drawMemory(bins, box) {
  const binTime = bins[0].duration_ns,
    whole = binTime * bins.length,
    capacity = bins[0].capacity_bytes;
  const peak = Math.max(
      largest(bins, (bin) => bin.bytes),
      1,
    ),
    showsCapacity = capacity > 0 && capacity < 3 * peak;
  const ceiling = 1.08 * Math.max(peak, showsCapacity ? capacity : 0);
  const x = (ns) => box.left + ((box.right - box.left) * ns) / whole;
  const y = (bytes) => box.bottom - ((box.bottom - box.top) * Math.max(bytes, 0)) / ceiling;
  const outline = bins.map((bin, index) => `V${y(bin.bytes)}H${x((index + 1) * binTime)}`).join("");
  const level = (bytes, name) => [
    svg("line", {
      class: "guide",
      x1: box.left,
      x2: box.right,
      y1: y(bytes),
      y2: y(bytes),
      "stroke-dasharray": "3 4",
      opacity: 0.6,
    }),
    svg(
      "text",
      {
        x: name === "peak" ? box.right : box.left + 4,
        y: y(bytes) - 5,
        "text-anchor": name === "peak" ? "end" : "start",
      },
      `${name} ${units.bytes(bytes)}`,
    ),
  ];

  const timeStep = roundStep(whole, (box.right - box.left) / 90),
    byteStep = 2 ** Math.ceil(Math.log2(Math.max(ceiling / 5, 1)));
  const shapes = [
    yAxis(box, ticksBetween(0, ceiling, byteStep), y, units.bytes),
    xAxis(box, ticksBetween(0, whole, timeStep), x, (tick) => tickTime(tick, timeStep, whole)),
    svg("path", { d: `M${box.left} ${box.bottom}${outline}V${box.bottom}z`, fill: COLOURS.copy, opacity: 0.3 }),
    svg("path", { d: `M${box.left} ${box.bottom}${outline}`, fill: "none", stroke: COLOURS.copy, "stroke-width": 1.5 }),
    level(peak, "peak"),
    showsCapacity && level(capacity, "capacity"),
  ];
  const items = bins.map((bin, index) => ({
    x: x((index + 0.5) * binTime) - 2,
    y: y(bin.bytes) - 2,
    width: 4,
    height: 4,
    matchesByX: true,
    describe: () => [
      units.bytes(bin.bytes),
      [
        ["At", units.duration(index * binTime)],
        ["Of capacity", capacity > 0 && units.share(bin.bytes / capacity)],
      ],
    ],
  }));
  return { shapes, items };
}

function memorySection() {
  const series = [...groupBy(chartRows("memory"), (bin) => bin.series)];
  if (!series.length) return null;
  const chart = plot({ label: "Memory over time", height: 200, left: 68 });
  const picker = choicePicker(
    "Pool",
    series.map(([name]) => name),
    (index) => chart.show((box) => drawMemory(series[index][1], box)),
  );
  picker.choose(0);
  return panel(
    "Memory over time",
    [picker, series.length === 1 && note(series[0][0])],
    chart,
    note("Time counts from the pool's first allocation."),
  );
}
