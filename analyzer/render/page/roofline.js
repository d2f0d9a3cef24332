// The roofline: the rate of each known computation against its arithmetic per byte, under the GPU's peaks.

const BOUND_COLOURS = {
  compute: COLOURS.compute,
  memory: COLOURS.copy,
  latency: COLOURS.idle,
  unknown: COLOURS.unknown,
};

// A logarithmic scale that holds all the values, with a margin.
function logScale(values, from, to) {
  const low = Math.min(...values) / 1.6,
    high = Math.max(...values) * 1.6,
    decades = Math.log10(high / low);
  const scale = (value) => from + ((to - from) * Math.log10(value / low)) / decades;
  const ticks = range(Math.ceil(decades) + 1)
    .flatMap((power) =>
      (decades < 2.5 ? [1, 2, 5] : [1]).map((factor) => factor * 10 ** (Math.floor(Math.log10(low)) + power)),
    )
    .filter((tick) => tick >= low && tick <= high);
  return Object.assign(scale, { low, ticks });
}

// One for each peak that some point is measured against.
function roofsFor(points, peaks) {
  const roofs = [...new Set(points.map((point) => point.precision))]
    .map((name) => ({ name, rate: peaks?.[`${name}_flops_per_second`] }))
    .filter((roof) => roof.rate && peaks.bytes_per_second);
  return [...groupBy(roofs, (roof) => roof.rate)].map(([rate, same]) => ({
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
  const x = logScale(
    [...points.map((point) => point.intensity), ...roofs.flatMap(({ ridge }) => [ridge / 2, 2 * ridge])],
    box.left,
    box.right,
  );
  const y = logScale(
    [...points.map((point) => point.flops_per_second), ...roofs.map(({ rate }) => rate)],
    box.bottom,
    box.top,
  );
  const longest = largest(points, (point) => point.total_ns);
  const items = points.map((point) => {
    const radius = 3 + 11 * Math.sqrt(point.total_ns / longest);
    return {
      x: x(point.intensity) - radius,
      y: y(point.flops_per_second) - radius,
      width: 2 * radius,
      height: 2 * radius,
      radius,
      colour: BOUND_COLOURS[point.bound ?? "unknown"],
      describe: () => describePoint(point),
    };
  });
  const drawRoof = ({ name, rate, ridge, bandwidth }) => {
    const foot = Math.max(x.low, y.low / bandwidth);
    return [
      svg("path", { class: "guide", d: `M${x(foot)} ${y(foot * bandwidth)}L${x(ridge)} ${y(rate)}H${box.right}` }),
      svg("text", { x: x(ridge) - 8, y: y(rate) - 4, "text-anchor": "end" }, `${name} ${units.flop_rate(rate)}`),
    ];
  };
  return {
    items,
    shapes: [
      yAxis(box, y.ticks, y, (tick) => units.flop_rate(tick).replace(/\.0+ /, " ")),
      xAxis(box, x.ticks, x, (tick) => String(Number(tick.toPrecision(1)))),
      roofs.map(drawRoof),
      items.map(({ x: left, y: top, radius, colour }) =>
        svg("circle", {
          cx: left + radius,
          cy: top + radius,
          r: radius,
          fill: colour,
          "fill-opacity": 0.6,
          stroke: colour,
        }),
      ),
    ],
  };
}

function rooflineSection() {
  const MOST_POINTS = 400;
  const known = rowsOf(tableByKey("roofline")).filter((point) => point.intensity > 0 && point.flops_per_second > 0);
  const models = [...groupBy(known, (point) => point.gpu)];
  if (!models.length) return null;
  const chart = plot({ label: "Roofline", height: 320, left: 84 });
  const picker = choicePicker(
    "GPU",
    models.map(([gpu]) => gpu ?? "unknown GPU"),
    (index) => {
      const [gpu, all] = models[index],
        points = all.slice(0, MOST_POINTS);
      const roofs = roofsFor(
        points,
        rowsOf(tableByKey("peaks")).find((peaks) => peaks.gpu === gpu),
      );
      chart.show((box) => drawRoofline(points, roofs, box));
    },
  );
  picker.choose(0);
  const bounds = Object.entries(BOUND_COLOURS).filter(([bound]) =>
    known.some((point) => (point.bound ?? "unknown") === bound),
  );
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
