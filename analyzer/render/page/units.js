// Formats numbers as base/units.c does.

// Rounds as printf does: a tie goes to the even digit.
function fixed(value, decimals) {
  const tie = /^(.*[02468])\.?50{29}$/.exec(value.toFixed(decimals + 30));
  return tie ? tie[1] : value.toFixed(decimals);
}

const decimalsFor = (value) => (Math.abs(value) >= 99.95 ? 0 : Math.abs(value) >= 9.995 ? 1 : 2);

const scaled = (step, names) => (value) => {
  let unit = 0;
  for (; Math.abs(value) >= 999.5 && unit + 1 < names.length; unit++) value /= step;
  return `${fixed(value, unit ? decimalsFor(value) : 0)} ${names[unit]}`;
};

const units = {
  id: String,
  count: (value) => value.toLocaleString("en-US"),
  duration: scaled(1000, ["ns", "us", "ms", "s"]),
  bytes: scaled(1024, ["B", "KiB", "MiB", "GiB", "TiB"]),
  flag: (value) => (value ? "yes" : "no"),
  share: (value) => `${fixed(100 * value, 1)}%`,
  rate: scaled(1000, ["B/s", "kB/s", "MB/s", "GB/s", "TB/s"]),
  flop_rate: scaled(1000, ["FLOP/s", "kFLOP/s", "MFLOP/s", "GFLOP/s", "TFLOP/s", "PFLOP/s"]),
  real: (value) => fixed(value, decimalsFor(value)),
};

const isNumeric = (column) => column.type === "figure" || (!column.is_text && column.type !== "bar");

function cellText(column, value) {
  if (value === null) return isNumeric(column) && column.type !== "id" ? "unknown" : "";
  return units[column.type]?.(value) ?? String(value);
}

const counted = (count, noun) => `${units.count(count)} ${noun}${count === 1 ? "" : "s"}`;
const signed = (value, format) => `${value > 0 ? "+" : ""}${format(value)}`;
const capitalized = (text) => text.charAt(0).toUpperCase() + text.slice(1);
const shortened = (text, length) => (text?.length > length ? `${text.slice(0, length)}…` : text);

// Formats a time on an axis that ends at `end`, with the digits that tell it from one `step` away.
function tickTime(ns, step, end) {
  const power = clamp(Math.floor(Math.log10(Math.max(end, 1)) / 3), 0, 3);
  const decimals = Math.max(0, 3 * power - Math.floor(Math.log10(step)));
  return `${(ns / 1000 ** power).toFixed(decimals)} ${["ns", "us", "ms", "s"][power]}`;
}
