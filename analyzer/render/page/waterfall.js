// The mean step, phase by phase. Each bar starts where the one above it ends.

function waterfallOf(table) {
  const phases = rowsOf(table).map((row) => ({
    name: row.phase,
    host: row.host_ns,
    busy: row.busy_ns ?? 0,
    idle: row.idle_ns ?? 0,
  }));
  const hostTime = sum(phases, (phase) => phase.host),
    gpuTime = sum(phases, (phase) => phase.busy + phase.idle);
  const whole = Math.max(hostTime, gpuTime);
  const heading = (name, time) => [
    el("span", { class: "soft" }, name),
    el("span", { class: "numeric soft" }, units.duration(time)),
  ];
  let hostAt = 0,
    gpuAt = 0;

  const rows = phases.map(({ name, host, busy, idle }) => {
    const describe = () => [
      capitalized(name),
      [
        ["Host", units.duration(host)],
        ["GPU busy", gpuTime && units.duration(busy)],
        ["GPU idle", gpuTime && units.duration(idle)],
      ],
    ];
    const part = (size, use) => ({
      size,
      describe,
      colour: colourOf(use),
      label: size > whole / 9 && use !== "cpu" && units.duration(size),
    });
    const figure = (time) => el("span", { class: "numeric" }, units.duration(time));
    const row = [
      el("span", {}, name),
      track(whole, hostAt, [part(host, "cpu")]),
      figure(host),
      gpuTime && [track(whole, gpuAt, [part(idle, "idle"), part(busy, "compute")]), figure(busy + idle)],
    ];
    hostAt += host;
    gpuAt += idle + busy;
    return row;
  });
  return [
    el(
      "div",
      { class: gpuTime ? "bars paired" : "bars" },
      el("span"),
      heading("Host", hostTime),
      gpuTime && heading("GPU", gpuTime),
      rows,
    ),
    gpuTime &&
      legend([
        ["host", COLOURS.cpu],
        ["GPU busy", COLOURS.compute],
        ["GPU idle", COLOURS.idle],
      ]),
    table.footnote && note(table.footnote),
  ];
}

function waterfallSection() {
  const tables = report.tables.filter((table) => table.figure === "phases");
  if (!tables.length) return null;
  tables.sort((a, b) => b.in_overview - a.in_overview).forEach((table) => drawnTables.add(table));
  const body = el("div", { class: "stack" });
  const picker = chooser(
    "Kind of step",
    tables.map((table) => table.title),
    (index) => {
      refill(section.querySelector("h2"), tables[index].title);
      refill(body, waterfallOf(tables[index]));
    },
  );
  const section = panel("", picker, body);
  picker.choose(0);
  return section;
}
