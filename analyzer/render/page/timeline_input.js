// Moves a view of the timeline with the pointer, wheel and keys.

function selectBeside(view, rowStep, spanStep) {
  const { selected, layout } = view;
  if (!selected) return view.select(nearestSpan(layout.rows[0], view.centre));
  const row = layout.rows[selected.row.index + rowStep];
  view.select((rowStep ? row && nearestSpan(row, view.centre) : row.spans[selected.index + spanStep]) ?? selected);
}

const TIMELINE_KEYS = {
  w: (view) => view.zoom(1.5),
  s: (view) => view.zoom(1 / 1.5),
  a: (view) => view.pan(-view.length / 8),
  d: (view) => view.pan(view.length / 8),
  f: (view) => view.selected && view.fit(view.selected, 0.1),
  0: (view) => view.showAll(),
  escape: (view) => view.select(null),
  arrowleft: (view) => selectBeside(view, 0, -1),
  arrowright: (view) => selectBeside(view, 0, 1),
  arrowup: (view) => selectBeside(view, -1, 0),
  arrowdown: (view) => selectBeside(view, 1, 0),
};
const KEY_ALIASES = { "+": "w", "=": "w", "-": "s", enter: "f" };

function onTimelineKey(view, event) {
  const key = event.key.toLowerCase(),
    act = TIMELINE_KEYS[KEY_ALIASES[key] ?? key];
  if (!act || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  tooltip.hide();
  act(view);
}

// The plain wheel is left to scroll the page. A pinch on a touchpad arrives with the control key.
function onTimelineWheel(view, event) {
  const pixels = event.deltaMode ? 30 : 1,
    sideways = event.shiftKey || Math.abs(event.deltaX) > Math.abs(event.deltaY);
  if (event.ctrlKey || event.metaKey)
    view.zoom(2 ** clamp((-event.deltaY * pixels) / 120, -1, 1), view.timeAt(event.offsetX));
  else if (sideways) view.pan(((event.deltaX || event.deltaY) * pixels) / view.scale);
  else return;
  event.preventDefault();
}

// A drag pans; with Shift, or along the axis, it measures a stretch and then zooms to it.
function handleTracksInput(canvas, view) {
  let drag = null;

  function onpointerdown(event) {
    canvas.setPointerCapture(event.pointerId);
    const measures = event.shiftKey || event.offsetY < AXIS_HEIGHT;
    drag = { x: event.offsetX, ns: view.timeAt(event.offsetX), measures };
  }

  function onpointermove(event) {
    const span = !drag && view.spanAt(event.offsetX, event.offsetY);
    if (span) tooltip.show(event.clientX, event.clientY, describeSpan(span));
    else tooltip.hide();
    if (!drag || !(drag.moved ||= Math.abs(event.offsetX - drag.x) > 3)) return;
    if (drag.measures) view.ruler = [drag.ns, view.timeAt(event.offsetX)];
    view.pan(drag.measures ? 0 : drag.ns - view.timeAt(event.offsetX));
  }

  function endDrag() {
    drag = view.ruler = null;
    view.onChange();
  }

  function onpointerup(event) {
    if (view.ruler) view.show(Math.min(...view.ruler), Math.max(...view.ruler));
    else if (drag && !drag.moved) view.select(view.spanAt(event.offsetX, event.offsetY));
    endDrag();
  }

  setProperties(canvas, {
    onpointerdown,
    onpointermove,
    onpointerup,
    onpointercancel: endDrag,
    onpointerleave: () => tooltip.hide(),
    ondblclick: (event) => (view.selected ? view.fit(view.selected, 0.1) : view.zoom(2, view.timeAt(event.offsetX))),
    onwheel: (event) => onTimelineWheel(view, event),
    onkeydown: (event) => onTimelineKey(view, event),
  });
}

function handleOverviewInput(canvas, view) {
  function centre(event) {
    const ns = (view.layout.duration_ns * (event.offsetX - view.left)) / (view.width - view.left);
    if (event.buttons) view.pan(ns - view.from - view.length / 2);
  }
  canvas.addEventListener("pointerdown", (event) => canvas.setPointerCapture(event.pointerId));
  for (const type of ["pointerdown", "pointermove"]) canvas.addEventListener(type, centre);
}
