// Draws the time tree's categories as stacked bars: one for each GPU, or for each side of a diff.

const categoryName = (key) => `${CATEGORIES.get(key).idle ? "idle: " : ""}${CATEGORIES.get(key).name}`;
const categoryColours = (keys) =>
  [...CATEGORIES.keys()].filter((key) => keys.includes(key)).map((key) => [categoryName(key), colourOf(key)]);
const categoryLegend = (keys) => legend(categoryColours(keys));

function breakdownSection() {
  const rows = chartRows("breakdown"),
    bars = [...Map.groupBy(rows, (row) => row.bar)];
  if (bars.length < 2) return null;
  const totalOf = (parts) => sum(parts, (part) => part.ns);
  const longest = largest(bars, ([, parts]) => totalOf(parts));

  function drawBar([name, parts]) {
    const total = totalOf(parts);
    const segments = parts.map(({ category, ns, is_step }) => ({
      size: ns,
      colour: colourOf(category),
      label: ns > longest / 9 && `${units.duration(ns)} ${CATEGORIES.get(category).name}`,
      describe: () => [
        capitalized(categoryName(category)),
        [
          ["Time", units.duration(ns)],
          [is_step ? "Of step" : "Of window", units.share(ns / total)],
          ["Meaning", CATEGORIES.get(category).meaning],
        ],
      ],
    }));
    const time = el("span", { class: "numeric" }, units.duration(total));
    return [el("span", {}, name), stackedBar(longest, 0, segments), time];
  }

  const period = note(rows[0].is_step ? "The mean step" : "The whole window");
  const colours = categoryLegend(rows.map((row) => row.category));
  return panel("Busy and idle", period, el("div", { class: "bars" }, bars.map(drawBar)), colours);
}
