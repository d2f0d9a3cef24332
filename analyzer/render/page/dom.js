// Builds elements and small controls. Strings only ever become text nodes and attribute values, never markup.

// A property named "on..." is a listener, and any other but `style` is an attribute.
function setProperties(node, properties) {
  for (const [name, value] of Object.entries(properties)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (name === "style") Object.assign(node.style, value);
    else if (value !== null && value !== undefined) node.setAttribute(name, value);
  }
  return node;
}

// Children may be in nested lists, and those that are falsy are left out.
function setChildren(node, ...children) {
  const fragment = document.createDocumentFragment();
  for (const child of children.flat(Infinity)) if (child) fragment.append(child);
  node.replaceChildren(fragment);
  return node;
}

const initElement = (node, properties, children) => setChildren(setProperties(node, properties), children);
const el = (tag, properties = {}, ...children) => initElement(document.createElement(tag), properties, children);
const svg = (tag, properties = {}, ...children) =>
  initElement(document.createElementNS("http://www.w3.org/2000/svg", tag), properties, children);

const percent = (share) => `${100 * share}%`;
const note = (...text) => el("p", { class: "muted" }, text);
const button = (label, onclick, properties = {}) => el("button", { type: "button", onclick, ...properties }, label);
const swatch = (background) => el("span", { class: "swatch", style: { background } });
const legendEntry = ([name, colour]) => el("span", {}, swatch(colour), name);
const legend = (entries) => el("div", { class: "legend" }, entries.map(legendEntry));

// Lists [name, value] pairs, and leaves out those with no value.
const fact = ([name, value]) => value && [el("dt", {}, name), el("dd", {}, value)];
const facts = (pairs) => el("dl", { class: "facts" }, pairs.map(fact));

const scrollingTable = (headers, body, properties = {}) =>
  el("div", { class: "scroller" }, el("table", properties, el("thead", {}, el("tr", {}, headers)), body));

const titleBar = (title, ...controls) =>
  el("div", { class: "bar" }, el("h2", {}, title), el("div", { class: "controls" }, controls));

const panel = (title, controls, ...content) => el("section", { class: "panel" }, titleBar(title, controls), content);

function searchBox(label, onSearch, properties = {}) {
  const oninput = (event) => onSearch(event.target.value.trim().toLowerCase());
  return el("input", { type: "search", placeholder: label, "aria-label": label, oninput, ...properties });
}

// Picks among [name, value] pairs, with buttons for a few and a menu for more. It is hidden if there is only one. It
// chooses the first at once, and its `choose` takes the index of another.
function choicePicker(label, choices, onChoose) {
  const names = choices.map(([name]) => name ?? ""),
    isMenu = names.length > 4 || sum(names, (name) => name.length) > 56;
  const option = (name) => el("option", {}, shortened(name, 60));
  const toggle = (name, index) => button(name, () => node.choose(index));
  const node = isMenu
    ? el("select", { "aria-label": label, onchange: () => node.choose(node.selectedIndex) }, names.map(option))
    : el("div", { class: "choices", role: "group", "aria-label": label }, names.map(toggle));
  node.hidden = names.length < 2;
  node.choose = (chosen) => {
    if (isMenu) node.selectedIndex = chosen;
    else [...node.children].forEach((child, index) => child.setAttribute("aria-pressed", index === chosen));
    onChoose(choices[chosen][1]);
  };
  node.choose(0);
  return node;
}

const tooltip = {
  node: document.getElementById("tooltip"),

  show(x, y, [title, pairs]) {
    const shortPairs = pairs.map(([name, value]) => [name, shortened(value, 300)]);
    setChildren(this.node, el("strong", {}, shortened(title, 200)), facts(shortPairs));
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

// Returns the listeners that give an element a tooltip. `describe` returns a title and a list of facts.
const tooltipHandlers = (describe) => ({
  onpointermove: (event) => tooltip.show(event.clientX, event.clientY, describe()),
  onpointerleave: () => tooltip.hide(),
  onfocus: (event) => event.target.matches(":focus-visible") && tooltip.showBeside(event.target, describe()),
  onblur: () => tooltip.hide(),
});

// Draws parts end to end from `start`, on a bar that stands for `whole`. Each part has a `size` and a `colour`, and
// perhaps a `label` and a `describe` for its tooltip.
function stackedBar(whole, start, parts) {
  function segment({ size, colour, label, describe }) {
    const style = { left: percent(start / whole), width: percent(size / whole), background: colour };
    start += size;
    return el("div", { style, ...(describe && tooltipHandlers(describe)) }, label);
  }
  return el("div", { class: "stacked-bar" }, parts.filter((part) => part.size > 0).map(segment));
}
