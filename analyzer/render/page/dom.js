// Elements and small controls. Strings only ever become text nodes and attribute values, never markup.

function setUpElement(node, properties, children) {
  for (const [name, value] of Object.entries(properties)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (name === "style") Object.assign(node.style, value);
    else if (value !== null && value !== undefined) node.setAttribute(name, value);
  }
  return setChildren(node, children);
}

// Children may be in nested lists, and those that are falsy are left out.
function setChildren(node, ...children) {
  const fragment = document.createDocumentFragment();
  for (const child of children.flat(Infinity)) if (child) fragment.append(child);
  node.replaceChildren(fragment);
  return node;
}

const el = (tag, properties = {}, ...children) => setUpElement(document.createElement(tag), properties, children);
const svg = (tag, properties = {}, ...children) =>
  setUpElement(document.createElementNS("http://www.w3.org/2000/svg", tag), properties, children);

const percent = (share) => `${100 * share}%`;
const note = (...text) => el("p", { class: "muted" }, text);
const button = (label, onclick, properties = {}) => el("button", { type: "button", onclick, ...properties }, label);
const swatch = (background) => el("span", { class: "swatch", style: { background } });
const legend = (entries) =>
  el(
    "div",
    { class: "legend" },
    entries.map(([name, colour]) => el("span", {}, swatch(colour), name)),
  );

// From [name, value] pairs; those with no value are left out.
const facts = (pairs) =>
  el(
    "dl",
    { class: "facts" },
    pairs.map(([name, value]) => value && [el("dt", {}, name), el("dd", {}, value)]),
  );

const titleBar = (title, ...controls) =>
  el("div", { class: "bar" }, el("h2", {}, title), el("div", { class: "controls" }, controls));

const panel = (title, controls, ...content) => el("section", { class: "panel" }, titleBar(title, controls), content);

function searchBox(label, onSearch, properties = {}) {
  const oninput = (event) => onSearch(event.target.value.trim().toLowerCase());
  return el("input", { type: "search", placeholder: label, "aria-label": label, oninput, ...properties });
}

// Picks one of several names: buttons for a few, a menu for more, and nothing for one. Its `choose` sets the choice.
function choicePicker(label, names, onChoose) {
  const isMenu = names.length > 4 || sum(names, (name) => name.length) > 56;
  const node = isMenu
    ? el(
        "select",
        { "aria-label": label, onchange: () => node.choose(node.selectedIndex) },
        names.map((name) => el("option", {}, shortened(name, 60))),
      )
    : el(
        "div",
        { class: "choices", role: "group", "aria-label": label },
        names.map((name, index) => button(name, () => node.choose(index))),
      );
  node.hidden = names.length < 2;
  node.choose = (chosen) => {
    if (isMenu) node.selectedIndex = chosen;
    else [...node.children].forEach((child, index) => child.setAttribute("aria-pressed", index === chosen));
    onChoose(chosen);
  };
  return node;
}

const tooltip = {
  node: document.getElementById("tooltip"),

  show(x, y, [title, pairs]) {
    setChildren(
      this.node,
      el("strong", {}, shortened(title, 200)),
      facts(pairs.map(([name, value]) => [name, shortened(value, 300)])),
    );
    Object.assign(this.node.style, { left: 0, top: 0 });
    this.node.hidden = false;
    const { width, height } = this.node.getBoundingClientRect();
    this.node.style.left = `${clamp(x + 14, 8, document.documentElement.clientWidth - width - 8)}px`;
    this.node.style.top = `${y + height + 24 > innerHeight ? y - height - 12 : y + 16}px`;
  },

  showBeside(node, description) {
    const box = node.getBoundingClientRect();
    this.show(box.left, box.bottom - 10, description);
  },

  hide() {
    this.node.hidden = true;
  },
};

// The properties that give an element a tooltip. `describe` returns a title and a list of facts.
const tooltipHandlers = (describe) => ({
  onpointermove: (event) => tooltip.show(event.clientX, event.clientY, describe()),
  onpointerleave: () => tooltip.hide(),
  onfocus: (event) => event.target.matches(":focus-visible") && tooltip.showBeside(event.target, describe()),
  onblur: () => tooltip.hide(),
});

// A bar made of parts that each have a `size` and a `colour`, and perhaps a `label` and `describe`.
function stackedBar(whole, start, parts) {
  const place = (part) => ({
    left: percent((start += part.size) / whole - part.size / whole),
    width: percent(part.size / whole),
  });
  const draw = (part) =>
    el(
      "div",
      { style: { ...place(part), background: part.colour }, ...(part.describe && tooltipHandlers(part.describe)) },
      part.label,
    );
  return el("div", { class: "stacked-bar" }, parts.filter((part) => part.size > 0).map(draw));
}
