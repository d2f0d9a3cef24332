// Draws flame graphs of GPU time, idle time and memory by stack, with the outermost frame at the top.

const FRAME_HEIGHT = 21,
  THINNEST_FRAME = 0.001;
const DEEP_STACK = 24; // In deeper stacks, library frames are hidden at first.

const flameFrames = chartRows("flame");
const idleIsSampled = chartRows("flame_facts")[0]?.idle_is_sampled;

const FLAME_WEIGHTS = [
  {
    key: "gpu",
    name: "GPU time",
    title: "what launched the GPU's work",
    noun: "GPU time",
    format: units.duration,
    leaf: "kernel or copy",
  },
  {
    key: "idle",
    name: "Idle time",
    title: idleIsSampled ? "what ran while the GPU was idle" : "the calls that the idle GPU waited for",
    noun: "idle time",
    format: units.duration,
    remark: idleIsSampled
      ? "Where a gap was not sampled, the stack is that of a CUDA call in or after it."
      : "No stack was sampled in the gaps, so each is that of a CUDA call in or after its gap.",
  },
  {
    key: "memory",
    name: "Peak memory",
    title: "what held memory at the peak",
    noun: "memory at the peak",
    format: units.bytes,
    leaf: "pool",
  },
];

// Builds the tree for one weight. Hidden frames are skipped, and frames that then coincide are merged.
function flameTree(frames, key, isHidden) {
  const nodeFor = (frame, parent, depth, weight) => ({ ...frame, parent, depth, weight, children: new Map() });
  const nodes = [nodeFor(frames[0], null, 0, frames[0][key])];
  frames.forEach((frame, index) => {
    if (!index || frame[key] <= 0) return;
    const parent = nodes[frame.parent] ?? nodes[0],
      id = `${frame.name}\n${frame.location}`;
    nodes[index] = parent;
    if (isHidden(frame)) return;
    if (!parent.children.has(id)) parent.children.set(id, nodeFor(frame, parent, parent.depth + 1, 0));
    nodes[index] = parent.children.get(id);
    nodes[index].weight += frame[key];
  });
  return nodes[0];
}

const isLibrary = (frame) => frame.kind === "library" || frame.kind === "native";
const largestFirst = (node) => [...node.children.values()].sort((a, b) => b.weight - a.weight);

// Returns the frames to draw with `top` at full width: its callers, and then all beneath it that is wide enough.
function placeFrames(top) {
  const placed = [];
  for (let node = top; node; node = node.parent) placed.unshift({ node, left: 0, width: 1 });
  for (let index = placed.length - 1; index < placed.length; index++) {
    let { left } = placed[index];
    for (const node of largestFirst(placed[index].node)) {
      const width = node.weight / top.weight;
      if (width >= THINNEST_FRAME) placed.push({ node, left, width });
      left += width;
    }
  }
  return placed;
}

function frameColour(node, weight) {
  if (node.kind !== "leaf") return colourOf(node.kind);
  if (weight.key === "gpu") return colourByName(node.name, 205, 30);
  return colourOf(weight.key === "memory" ? "copy" : node.cause);
}

// This goes by the time tree's step, since start-up can make the whole run of a healthy job mostly idle.
function isMostlyIdle() {
  const [step, ...nodes] = chartRows("time_tree");
  return nodes.some((node) => node.depth === 1 && node.kind === "idle" && node.ns > step.ns / 2);
}

class FlameGraph {
  graph = el("div", {
    class: "flame",
    role: "group",
    "aria-label": "Flame graph. Arrow keys move, and Enter zooms.",
    onkeydown: (event) => this.onKey(event),
  });
  footer = el("div", { class: "stack" });
  title = el("span");
  query = "";

  constructor(frames, weights) {
    Object.assign(this, { frames, weights });
    const first = (isMostlyIdle() && weights.find(({ key }) => key === "idle")) || weights[0];
    const canHide = frames.some((frame) => frame.kind === "own") && frames.some(isLibrary);
    const depth = largest(placeFrames(flameTree(frames, first.key, () => false)), ({ node }) => node.depth);
    this.showsLibraries = el("input", { type: "checkbox", onchange: () => this.rebuild(this.weight) });
    this.showsLibraries.checked = !canHide || depth <= DEEP_STACK;
    const toggle = canHide && el("label", { class: "muted" }, this.showsLibraries, "Library frames");
    const choices = weights.map((weight) => [weight.name, weight]);
    this.picker = choicePicker("Weight", choices, (weight) => this.rebuild(weight));
    this.choose(first.key);
    const finder = searchBox("Find frames", (query) => {
      this.query = query;
      this.draw(this.top);
    });
    this.section = panel(this.title, [toggle, this.picker, finder], this.graph, this.footer);
  }

  choose(key) {
    this.picker.choose(this.weights.findIndex((weight) => weight.key === key));
  }

  rebuild(weight) {
    this.weight = weight;
    setChildren(this.title, `Flame graph: ${weight.title}`);
    this.root = flameTree(this.frames, weight.key, (frame) => !this.showsLibraries.checked && isLibrary(frame));
    this.draw(this.root);
  }

  matches(node) {
    return `${node.name}\n${node.location ?? ""}`.toLowerCase().includes(this.query);
  }

  matchedWeight(node) {
    return this.matches(node) ? node.weight : sum([...node.children.values()], (child) => this.matchedWeight(child));
  }

  weightInWords(weight) {
    return `${this.weight.format(weight)}, ${units.share(weight / this.root.weight)} of all ${this.weight.noun}`;
  }

  frameButton({ node, left, width }) {
    const { format, name } = this.weight;
    const pairs = [
      [name, this.weightInWords(node.weight)],
      ["At", node.location],
      ["Meaning", CATEGORIES.get(node.cause)?.meaning],
    ];
    const label = width > 0.02 && [
      node.name,
      node.location && width > 0.1 && ` · ${node.location.split("/").pop()}`,
      width > 0.2 && ` · ${format(node.weight)}`,
    ];
    const position = { left: percent(left), width: percent(width), top: `${FRAME_HEIGHT * node.depth}px` };
    return button(label, () => this.zoomTo(node), {
      ...tooltipHandlers(() => [node.name ?? "(unnamed)", pairs]),
      tabindex: node === this.top ? 0 : -1,
      "aria-label": node.name,
      class: (this.query ? !this.matches(node) : node.depth < this.top.depth) ? "dimmed" : null,
      style: { ...position, background: frameColour(node, this.weight) },
    });
  }

  draw(top) {
    this.top = top;
    const placed = placeFrames(top),
      height = FRAME_HEIGHT * (1 + largest(placed, ({ node }) => node.depth));
    this.buttons = new Map(placed.map((frame) => [frame.node, this.frameButton(frame)]));
    setChildren(this.graph, el("div", { style: { height: `${height}px` } }, [...this.buttons.values()]));

    const kinds = {
      own: "your code",
      library: "Python library",
      native: "native library",
      operator: "operator or range",
      leaf: this.weight.leaf,
    };
    const present = Object.keys(kinds).filter((kind) => kinds[kind] && placed.some(({ node }) => node.kind === kind));
    const colours = present.map((kind) => [kinds[kind], frameColour({ kind }, this.weight)]);
    const help = this.query
      ? `Matches hold ${this.weightInWords(this.matchedWeight(this.root))}.`
      : "Over the whole run. Click a frame to zoom to it, and one above to go back.";
    const causes = categoryColours(placed.map(({ node }) => node.cause));
    setChildren(this.footer, legend([...colours, ...causes]), note(help, " ", this.weight.remark));
  }

  zoomTo(node) {
    this.draw(node);
    tooltip.hide();
    this.buttons.get(node).focus();
  }

  onKey(event) {
    const nodes = [...this.buttons.keys()],
      node = nodes.find((other) => this.buttons.get(other) === event.target);
    const beside = (step) => [nodes[nodes.indexOf(node) + step]].find((other) => other?.depth === node.depth);
    const moves = {
      ArrowUp: () => node.parent,
      ArrowDown: () => nodes.find((other) => other.parent === node),
      ArrowLeft: () => beside(-1),
      ArrowRight: () => beside(1),
    };
    if (event.key === "Escape") this.zoomTo(this.root);
    if (!node || !moves[event.key]) return;
    event.preventDefault();
    this.buttons.get(moves[event.key]())?.focus();
  }
}

const flameWeights = FLAME_WEIGHTS.filter(({ key }) => flameFrames[0]?.[key] > 0);
const flameGraph = flameWeights.length ? new FlameGraph(flameFrames, flameWeights) : null;

const flameSection = () => flameGraph?.section;

// Returns a button that leads to the flame graph of idle time, if that shows what the host did.
function idleFlameButton() {
  function reveal() {
    flameGraph.choose("idle");
    flameGraph.section.scrollIntoView();
    flameGraph.section.focus({ preventScroll: true });
  }
  return idleIsSampled && button("What ran while the GPU was idle", reveal, { class: "primary" });
}
