// Charts the rate of each kernel of known shape against its arithmetic per byte, under the GPU's peaks.

const BOUND_COLOURS = {
  compute: COLOURS.compute,
  memory: COLOURS.copy,
  latency: COLOURS.idle,
  unknown: COLOURS.unknown,
};

// Returns a logarithmic scale that holds all the values, with a margin.
function logScale(values, from, to) {
  const low = Math.min(...values) / 1.6,
    high = Math.max(...values) * 1.6,
    decades = Math.log10(high / low);
  const scale = (value) => from + ((to - from) * Math.log10(value / low)) / decades;
  const powers = range(Math.ceil(decades) + 1).map((power) => 10 ** (Math.floor(Math.log10(low)) + power));
  const factors = decades < 2.5 ? [1, 2, 5] : [1];
  const ticks = powers.flatMap((power) => factors.map((factor) => factor * power));
  return Object.assign(scale, { low, ticks: ticks.filter((tick) => tick >= low && tick <= high) });
}

// Returns a roof for each peak that some point is measured against.
function roofsFor(points, peaks) {
  const roofs = [...new Set(points.map((point) => point.precision))]
    .map((name) => ({ name, rate: peaks?.[`${name}_flops_per_second`] }))
    .filter((roof) => roof.rate && peaks.bytes_per_second);
  return [...Map.groupBy(roofs, (roof) => roof.rate)].map(([rate, same]) => ({
    rate,
    name: same.map((roof) => roof.name).join(", "),
    ridge: rate / peaks.bytes_per_second,
    bandwidth: peaks.bytes_per_second,
  }));
}

const ofPeak = (share) => (share ? `, ${units.share(share)} of peak` : "");

const describePoint = (point) => [
  point.short_name,
  [
    ["Work", [point.operation, point.shape, point.precision].filter(Boolean).join(", ")],
    ["Time", `${units.duration(point.total_ns)} in ${counted(point.count, "call")}`],
    ["Compute", units.flop_rate(point.flops_per_second) + ofPeak(point.compute_share)],
    ["Memory", units.rate(point.bytes_per_second) + ofPeak(point.memory_share)],
    ["Bound by", point.bound],
  ],
];

function drawRoofline(points, roofs, box) {
  const intensities = points.map((point) => point.intensity),
    rates = points.map((point) => point.flops_per_second);
  const x = logScale([...intensities, ...roofs.flatMap(({ ridge }) => [ridge / 2, 2 * ridge])], box.left, box.right);
  const y = logScale([...rates, ...roofs.map(({ rate }) => rate)], box.bottom, box.top);
  const longest = largest(points, (point) => point.total_ns);
  const items = points.map((point) => {
    const cx = x(point.intensity),
      cy = y(point.flops_per_second),
      r = 3 + 11 * Math.sqrt(point.total_ns / longest);
    const colour = BOUND_COLOURS[point.bound ?? "unknown"];
    const circle = svg("circle", { cx, cy, r, fill: colour, "fill-opacity": 0.6, stroke: colour });
    return { x: cx - r, y: cy - r, width: 2 * r, height: 2 * r, circle, describe: () => describePoint(point) };
  });
  const drawRoof = ({ name, rate, ridge, bandwidth }) => {
    const start = Math.max(x.low, y.low / bandwidth);
    return [
      svg("path", { class: "guide", d: `M${x(start)} ${y(start * bandwidth)}L${x(ridge)} ${y(rate)}H${box.right}` }),
      textAt(x(ridge) - 8, y(rate) - 4, "end", `${name} ${units.flop_rate(rate)}`),
    ];
  };
  const axes = [
    yAxis(box, y.ticks, y, (tick) => units.flop_rate(tick).replace(/\.0+ /, " ")),
    xAxis(box, x.ticks, x, (tick) => String(Number(tick.toPrecision(1)))),
  ];
  return { items, shapes: [axes, roofs.map(drawRoof), items.map((item) => item.circle)] };
}

function rooflineSection() {
  const MAX_POINTS = 400;
  const known = rowsOf(tableByKey("roofline")).filter((point) => point.intensity > 0 && point.flops_per_second > 0);
  const models = [...Map.groupBy(known, (point) => point.gpu ?? "unknown GPU")];
  if (!models.length) return null;
  const chart = plot({ label: "Roofline", height: 320, left: 84 });
  const picker = choicePicker("GPU", models, (all) => {
    const points = all.slice(0, MAX_POINTS),
      peaks = rowsOf(tableByKey("peaks")).find(({ gpu }) => gpu === all[0].gpu);
    chart.show((box) => drawRoofline(points, roofsFor(points, peaks), box));
  });
  const present = new Set(known.map((point) => point.bound ?? "unknown"));
  const bounds = Object.entries(BOUND_COLOURS).filter(([bound]) => present.has(bound));
  return panel(
    "Roofline",
    [picker, models.length === 1 && note(models[0][0])],
    chart,
    legend(bounds.map(([bound, colour]) => [bound === "unknown" ? "bound unknown" : `${bound}-bound`, colour])),
    note(
      "Across: FLOP for each byte moved, estimated from shapes. A larger circle took more time. ",
      `In all, the work of ${units.duration(sum(known, (point) => point.total_ns))} of kernel time is known.`,
    ),
  );
}
