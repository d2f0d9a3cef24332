// Every step's time over the run. In a long run a bar is the longest of several steps.

function describeStep(bin, opens) {
  const timed = bin.busy_ns !== null,
    several = bin.first !== bin.last;
  return [
    `Step ${bin.index}${several ? `, the longest of ${bin.first} to ${bin.last}` : ""}`,
    [
      ["Kind", [bin.kind, bin.warm_up && "warm-up"].filter(Boolean).join(", ")],
      ["Took", units.duration(bin.duration_ns)],
      ["GPU busy", timed && units.duration(bin.busy_ns)],
      ["GPU idle", timed && units.duration(bin.duration_ns - bin.busy_ns)],
      ["Their mean", several && units.duration(bin.mean_ns)],
      ["Timeline", opens && "click to see it"],
    ],
  ];
}

// Warm-up can take a thousand times as long as the rest, and so may run off the top.
function stepCeiling(bins) {
  const steady = largest(bins, (bin) => (bin.warm_up ? 0 : bin.duration_ns));
  return Math.max(
    Math.min(
      largest(bins, (bin) => bin.duration_ns),
      2 * steady || Infinity,
    ),
    1,
  );
}

function drawSteps(bins, ceiling, box) {
  const spacing = (box.right - box.left) / bins.length,
    width = Math.min(spacing > 4 ? 0.8 * spacing : spacing, 64);
  const x = (index) => box.left + spacing * (index + 0.5);
  const y = (ns) => box.bottom - (box.bottom - box.top) * Math.min(ns / ceiling, 1);
  const bar = (index, from, to, fill) =>
    svg("rect", {
      x: x(index) - width / 2,
      width,
      y: y(to),
      height: y(from) - y(to),
      fill,
      "shape-rendering": "crispEdges",
    });

  const bars = bins.map((bin, index) =>
    svg(
      "g",
      { opacity: bin.warm_up ? 0.45 : 1 },
      bin.busy_ns === null
        ? bar(index, 0, bin.duration_ns, COLOURS.cpu)
        : [bar(index, 0, bin.busy_ns, COLOURS.compute), bar(index, bin.busy_ns, bin.duration_ns, COLOURS.idle)],
      bin.duration_ns > ceiling && svg("text", { x: x(index), y: box.top - 1, "text-anchor": "middle" }, "▲"),
    ),
  );
  const means =
    bins[0].first !== bins[0].last &&
    svg("polyline", { class: "guide", points: bins.map((bin, index) => `${x(index)},${y(bin.mean_ns)}`).join(" ") });
  const items = bins.map((bin, index) => {
    const open = timeline?.layoutOfStep(bin.process_index, bin.index) && (() => timeline.showStep(bin.process_index, bin.index));
    const top = y(bin.duration_ns);
    return {
      x: x(index) - width / 2,
      y: top,
      width,
      height: box.bottom - top,
      matchesByX: true,
      open,
      describe: () => describeStep(bin, open),
    };
  });

  const step = roundStep(ceiling, 4),
    indices = ticksBetween(0, bins.length - 1, roundStep(bins.length, (box.right - box.left) / 60));
  return {
    items,
    shapes: [
      yAxis(box, ticksBetween(0, ceiling, step), y, (tick) => tickTime(tick, step, ceiling)),
      xAxis(box, indices, x, (index) => String(bins[index].first)),
      bars,
      means,
    ],
  };
}

function stepsLegend(bins) {
  const has = (test) => bins.some(test),
    isTimed = (bin) => bin.busy_ns !== null;
  return legend(
    [
      !bins.every(isTimed) && ["on the host", COLOURS.cpu],
      has(isTimed) && ["GPU busy", COLOURS.compute],
      has(isTimed) && ["GPU idle", COLOURS.idle],
      has((bin) => bin.warm_up) && ["warm-up is faint", `${COLOURS.compute}70`],
      has((bin) => bin.first !== bin.last) && ["mean of the steps that a bar is the longest of", "var(--text)"],
    ].filter(Boolean),
  );
}

// Two series, such as the sides of a diff, are shown together. All share one scale.
function stepsSection() {
  const all = chartRows("steps"),
    series = [...groupBy(all, (bin) => bin.series)];
  if (all.length === series.length) return null;
  const ceiling = stepCeiling(all);
  function chartOf(bins, height) {
    const chart = plot({ label: "Step times", height });
    chart.show((box) => drawSteps(bins, ceiling, box));
    return chart;
  }
  if (series.length === 2) {
    const charts = series.map(([name, bins]) => [el("h3", {}, name), chartOf(bins, 140)]);
    return panel("Step times", [], charts, stepsLegend(all));
  }
  const body = el("div", { class: "stack" });
  const show = ([, bins]) => setChildren(body, chartOf(bins, 190), stepsLegend(bins));
  const picker = choicePicker(
    "GPU",
    series.map(([name]) => name ?? ""),
    (index) => show(series[index]),
  );
  picker.choose(0);
  return panel("Step times", picker, body);
}
