// Charts every step's time over the run. In a long run a bar is the longest of several steps.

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
function stepAxisMax(bins) {
  const longest = largest(bins, (bin) => bin.duration_ns),
    longestSteady = largest(bins, (bin) => (bin.warm_up ? 0 : bin.duration_ns));
  return clamp(longest, 1, 2 * longestSteady || Infinity);
}

function drawSteps(bins, maxNs, box) {
  const spacing = box.width / bins.length,
    width = Math.min(spacing > 4 ? 0.8 * spacing : spacing, 64);
  const x = (index) => box.left + spacing * (index + 0.5);
  const y = (ns) => box.bottom - box.height * Math.min(ns / maxNs, 1);
  const rectangle = (index, from, to) => ({ x: x(index) - width / 2, width, y: y(to), height: y(from) - y(to) });

  const bars = bins.map(({ busy_ns: busy, duration_ns: total, warm_up }, index) => {
    const bar = (from, to, fill) => svg("rect", { ...rectangle(index, from, to), fill, class: "crisp" });
    const parts =
      busy === null ? bar(0, total, COLOURS.cpu) : [bar(0, busy, COLOURS.compute), bar(busy, total, COLOURS.idle)];
    const overflow = total > maxNs && textAt(x(index), box.top - 1, "middle", "▲");
    return svg("g", { opacity: warm_up ? 0.45 : 1 }, parts, overflow);
  });
  const points = bins.map((bin, index) => `${x(index)},${y(bin.mean_ns)}`).join(" ");
  const means = bins[0].first !== bins[0].last && svg("polyline", { class: "guide", points });
  const items = bins.map((bin, index) => {
    const open = timeline?.layoutOfStep(bin) && (() => timeline.showStep(bin));
    return { ...rectangle(index, 0, bin.duration_ns), matchesByX: true, open, describe: () => describeStep(bin, open) };
  });

  const step = roundStep(maxNs, 4),
    indices = ticksBetween(0, bins.length - 1, roundStep(bins.length, box.width / 60));
  const axes = [
    yAxis(box, ticksBetween(0, maxNs, step), y, (tick) => tickTime(tick, step, maxNs)),
    xAxis(box, indices, x, (index) => String(bins[index].first)),
  ];
  return { items, shapes: [axes, bars, means] };
}

function stepsLegend(bins) {
  const isTimed = (bin) => bin.busy_ns !== null;
  const entries = [
    !bins.every(isTimed) && ["on the host", COLOURS.cpu],
    bins.some(isTimed) && ["GPU busy", COLOURS.compute],
    bins.some(isTimed) && ["GPU idle", COLOURS.idle],
    bins.some((bin) => bin.warm_up) && ["warm-up is faint", `${COLOURS.compute}70`],
    bins.some((bin) => bin.first !== bin.last) && ["mean of the steps that a bar is the longest of", "var(--text)"],
  ];
  return legend(entries.filter(Boolean));
}

// Two series, such as the sides of a diff, are shown together. All share one scale.
function stepsSection() {
  const all = chartRows("steps"),
    series = [...Map.groupBy(all, (bin) => bin.series)];
  if (all.length === series.length) return null;
  const maxNs = stepAxisMax(all);
  function chartOf(bins, height) {
    const chart = plot({ label: "Step times", height });
    chart.show((box) => drawSteps(bins, maxNs, box));
    return chart;
  }
  if (series.length === 2) {
    const charts = series.map(([name, bins]) => [el("h3", {}, name), chartOf(bins, 140)]);
    return panel("Step times", [], charts, stepsLegend(all));
  }
  const body = el("div", { class: "stack" });
  const picker = choicePicker("GPU", series, (bins) => setChildren(body, chartOf(bins, 190), stepsLegend(bins)));
  return panel("Step times", picker, body);
}
