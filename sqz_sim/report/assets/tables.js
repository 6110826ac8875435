"use strict";
// Figures are written as numbers.py writes them, and every table sorts, folds and filters.
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const LONG_ROWS = 12;
const FOLDED_ROWS = innerWidth > 760 ? 10 : 5;

// Text goes in as text nodes, so nothing from a log is ever read as HTML.
function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.flat().filter((child) => child));
  return made;
}

const fixed = (number, places = 0) =>
  number.toLocaleString("en-US", { minimumFractionDigits: places, maximumFractionDigits: places });
const count = (number, noun) => `${fixed(number)} ${noun}${number === 1 ? "" : "s"}`;

function dollars(usd) {
  if (usd === null) return "unpriced";
  const size = Math.abs(usd);
  const places = size >= 0.0995 || !size ? 2 : size >= 0.00995 ? 3 : 4;
  return (usd < 0 ? "-" : "") + (size && size < 0.00005 ? "<$0.0001" : `$${fixed(size, places)}`);
}

function tokens(size) {
  if (size < 100_000) return fixed(size);
  if (size < 999_500) return `${fixed(size / 1e3)}k`;
  return size < 999_995_000 ? `${fixed(size / 1e6, 2)}M` : `${fixed(size / 1e9, 2)}B`;
}

function duration(seconds) {
  for (const [unit, size, below] of [
    ["s", 1, 60],
    ["min", 60, 3600],
    ["h", 3600, 2 * 86400],
  ])
    if (seconds < below) return `${Math.round((10 * seconds) / size) / 10} ${unit}`;
  return `${fixed(seconds / 86400)} days`;
}

// A column is [heading, a row's value, how to write that]. With no way to write it, it holds words.
function table(columns, rows, isChosen = () => false) {
  const side = (write) => (write ? "num" : "word");
  const cell = (row, [, valueOf, write]) => {
    const value = valueOf(row);
    const made = element("td", { className: side(write) }, write ? write(value) : value);
    if (write) made.dataset.value = value ?? -Infinity;
    return made;
  };
  const heads = columns.map(([heading, , write]) => element("th", { className: side(write) }, heading));
  const lines = rows.map((row) =>
    element(
      "tr",
      { className: isChosen(row) ? "chosen" : "" },
      columns.map((column) => cell(row, column)),
    ),
  );
  const made = element("table", {}, element("thead", {}, element("tr", {}, heads)), element("tbody", {}, lines));
  return enliven(element("div", { className: "table" }, made));
}

// Of a cell that goes from one figure to another, the second counts.
function sortKey(cell) {
  if (cell.dataset.value) return Number(cell.dataset.value);
  if (!cell.matches(".num")) return cell.textContent;
  const text = (cell.querySelector("span") ?? cell).firstChild?.textContent ?? "";
  const [, digits, unit] =
    text
      .split("\u2192")
      .pop()
      .replace(/[$,<+]/g, "")
      .match(/(-?[\d.]+)([kMB]?)/) ?? [];
  return digits ? digits * ({ k: 1e3, M: 1e6, B: 1e9 }[unit] ?? 1) : -Infinity;
}

function enliven(frame) {
  const [body] = all("tbody", frame);
  const [heads, rows] = [all("th", frame), [...body.rows]];
  const filter = element("input", {
    type: "search",
    placeholder: "Filter",
    ariaLabel: "Filter the rows",
    oninput: show,
  });
  const more = element("button", { type: "button", onclick: () => show((unfolded = !unfolded)) });
  const status = element("span", { role: "status" });
  let unfolded = false;

  function show() {
    const wanted = filter.value.trim().toLowerCase();
    const found = rows.filter((row) => row.textContent.toLowerCase().includes(wanted));
    const shown = found.filter((row, place) => unfolded || place < FOLDED_ROWS || row.matches(".chosen"));
    body.replaceChildren(...shown);
    status.textContent = `${fixed(shown.length)} of ${count(rows.length, "row")}`;
    more.textContent = unfolded ? "Show fewer" : `Show all ${fixed(found.length)}`;
    more.hidden = found.length <= FOLDED_ROWS;
  }

  function sort(head, column) {
    const falling = head.ariaSort ? head.ariaSort === "ascending" : head.matches(".num");
    for (const other of heads) other.ariaSort = other === head ? (falling ? "descending" : "ascending") : null;
    const keys = new Map(rows.map((row) => [row, sortKey(row.cells[column])]));
    rows.sort((a, b) => ((keys.get(a) > keys.get(b)) - (keys.get(a) < keys.get(b))) * (falling ? -1 : 1));
    isLong ? show() : body.replaceChildren(...rows);
  }

  // A phone shows each figure of a wide table under its heading.
  if (heads.length > 4 && !frame.matches(".lead"))
    for (const cell of all("td:not(:first-child)", frame)) cell.dataset.label = heads[cell.cellIndex].textContent;

  const isLong = rows.length > LONG_ROWS;
  if (rows.length > 1 && !frame.matches(".lead"))
    heads.forEach((head, column) => {
      if (head.textContent)
        head.append(element("button", { type: "button", onclick: () => sort(head, column) }, [...head.childNodes]));
    });
  if (isLong) {
    frame.append(element("div", { className: "controls" }, more, status));
    frame.prepend(element("div", { className: "controls" }, filter));
    show();
  }
  return frame;
}
