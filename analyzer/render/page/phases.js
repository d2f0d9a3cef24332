// Draws a mean step phase by phase, on the host and on the GPU. Each bar starts where the one above it ends.

function phasesView(table) {
  const phases = rowsOf(table),
    gpuTimeOf = (phase) => phase.busy_ns + phase.idle_ns;
  const gpuNs = sum(phases, gpuTimeOf),
    hostNs = sum(phases, (phase) => phase.host_ns);
  const whole = Math.max(hostNs, gpuNs);

  function row(phase, index) {
    const before = phases.slice(0, index);
    const times = [
      ["Host", units.duration(phase.host_ns)],
      ["GPU busy", gpuNs && units.duration(phase.busy_ns)],
      ["GPU idle", gpuNs && units.duration(phase.idle_ns)],
    ];
    const part = (size, style) => ({
      size,
      describe: () => [capitalized(phase.phase), times],
      colour: colourOf(style),
      label: size > whole / 9 && style !== "cpu" && units.duration(size),
    });
    const bar = (timeOf, ...parts) => [
      stackedBar(whole, sum(before, timeOf), parts),
      el("span", { class: "numeric" }, units.duration(timeOf(phase))),
    ];
    return [
      el("span", {}, phase.phase),
      bar((other) => other.host_ns, part(phase.host_ns, "cpu")),
      gpuNs && bar(gpuTimeOf, part(phase.idle_ns, "idle"), part(phase.busy_ns, "compute")),
    ];
  }

  const heading = (name) => [el("span", { class: "muted" }, name), el("span", { class: "numeric" })];
  const headings = [el("span"), heading("Host"), gpuNs && heading("GPU")];
  return [
    el("h3", {}, table.title),
    el("div", { class: gpuNs ? "bars paired" : "bars" }, headings, phases.map(row)),
    gpuNs && legend(Object.entries({ host: COLOURS.cpu, "GPU busy": COLOURS.compute, "GPU idle": COLOURS.idle })),
  ];
}
