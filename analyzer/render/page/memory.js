// Charts memory over time. Each bin shows the most that was allocated during it.

function drawMemory(bins, box) {
  const { duration_ns: binNs, capacity_bytes: capacity } = bins[0],
    wholeNs = binNs * bins.length;
  const peak = largest(bins, (bin) => bin.bytes) || 1,
    showsCapacity = capacity > 0 && capacity < 3 * peak;
  const maxBytes = 1.08 * Math.max(peak, showsCapacity ? capacity : 0);
  const x = (ns) => box.left + (box.width * ns) / wholeNs;
  const y = (bytes) => box.bottom - (box.height * Math.max(bytes, 0)) / maxBytes;
  const outline = bins.map((bin, index) => `V${y(bin.bytes)}H${x((index + 1) * binNs)}`).join("");
  const level = (bytes, name, labelX, anchor) => [
    line("guide dashed", box.left, y(bytes), box.right, y(bytes)),
    textAt(labelX, y(bytes) - 5, anchor, `${name} ${units.bytes(bytes)}`),
  ];

  const timeStep = roundStep(wholeNs, box.width / 90),
    byteStep = 2 ** Math.ceil(Math.log2(Math.max(maxBytes / 5, 1)));
  const shapes = [
    yAxis(box, ticksBetween(0, maxBytes, byteStep), y, units.bytes),
    xAxis(box, ticksBetween(0, wholeNs, timeStep), x, (tick) => tickTime(tick, timeStep, wholeNs)),
    svg("path", { d: `M${box.left} ${box.bottom}${outline}V${box.bottom}z`, fill: COLOURS.copy, opacity: 0.3 }),
    svg("path", { d: `M${box.left} ${box.bottom}${outline}`, fill: "none", stroke: COLOURS.copy, "stroke-width": 1.5 }),
    level(peak, "peak", box.right, "end"),
    showsCapacity && level(capacity, "capacity", box.left + 4, "start"),
  ];
  const items = bins.map(({ bytes }, index) => {
    const pairs = [
      ["At", units.duration(index * binNs)],
      ["Of capacity", capacity > 0 && units.share(bytes / capacity)],
    ];
    const describe = () => [units.bytes(bytes), pairs];
    return { x: x((index + 0.5) * binNs) - 2, y: y(bytes) - 2, width: 4, height: 4, matchesByX: true, describe };
  });
  return { shapes, items };
}

function memorySection() {
  const pools = [...Map.groupBy(chartRows("memory"), (bin) => bin.series)];
  if (!pools.length) return null;
  const chart = plot({ label: "Memory over time", height: 200, left: 68 });
  const picker = choicePicker("Pool", pools, (bins) => chart.show((box) => drawMemory(bins, box)));
  const controls = [picker, pools.length === 1 && note(pools[0][0])];
  return panel("Memory over time", controls, chart, note("Time counts from the pool's first allocation."));
}
