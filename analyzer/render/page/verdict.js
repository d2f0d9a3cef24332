// Shows the cautions, the headline and the main figures.

function verdictSection() {
  const [first = { text: "Zernel report" }, ...rest] = report.headline;
  const heading = first.heading ?? first.text;
  const title = el("h1", { class: first.tone, style: heading.length > 60 ? { fontSize: "20px" } : {} }, heading);
  const tiles = chartRows("tiles").map((tile) =>
    el("div", { class: "panel" }, note(tile.label), el("strong", {}, tile.value), note(tile.detail)),
  );
  const sentences = rest.filter((sentence) => !(sentence.repeats_finding && findingsTable()));
  const items = sentences.map((sentence) => el("li", {}, sentence.text));

  return el(
    "section",
    {},
    report.cautions.map((caution) => el("p", { class: "caution warning" }, caution)),
    el("div", {}, title, first.detail && el("p", {}, capitalized(first.detail))),
    tiles.length && el("div", { class: "tiles" }, tiles),
    items.length && el("ul", { class: "headline" }, items),
  );
}
