// The switches, the charts, and printing.
const switches = all("header select");
const held = JSON.parse(document.getElementById("held").textContent);
// Found now, since a folded table takes its rows out of the document.
const switchedCells = all("[data-switched]");
const charts = new WeakMap();
// What fills each `Drawn` element, by its name, given the index of each switch's option.
const drawers = {};

document.documentElement.classList.add("scripted");

function chart(figure, description) {
  const made = element("div", { className: "chart", role: "img", ariaLabel: description });
  charts.set(made, { figure });
  return made;
}

function plot(frame) {
  const [state, width] = [charts.get(frame), frame.clientWidth];
  if (!width || state.width === width) return;
  state.width = width;
  const { data, layout } = structuredClone(state.figure);
  const font = { ...layout.font, family: getComputedStyle(frame).fontFamily };
  Plotly.newPlot(frame, data, { ...layout, font, width }, { displayModeBar: false, showTips: false });
  // With a view box, the chart scales to the paper without being drawn again.
  for (const svg of all(".main-svg", frame)) svg.setAttribute("viewBox", `0 0 ${width} ${layout.height}`);
}

// One chart a task, so that the page scrolls and answers while they are drawn.
function plotShown() {
  for (const frame of all(".chart")) if (frame.clientWidth) setTimeout(plot, 0, frame);
}

const chosenOptions = () => Object.fromEntries(switches.map((select) => [select.name, select.selectedIndex]));

function refresh() {
  const chosen = chosenOptions();
  const holds = (condition) => Object.entries(chosen).some((pair) => pair.join("=") === condition);
  for (const view of all(".view")) view.hidden = !view.dataset.when.split(" ").every(holds);
  const setting = switches.reduce((sum, select) => sum * select.length + select.selectedIndex, 0);
  for (const cell of switchedCells) cell.textContent = cell.dataset.switched.split("|")[setting];
  for (const frame of all("[data-drawn]")) frame.replaceChildren(...drawers[frame.dataset.drawn](chosen));
  plotShown();
}

addEventListener("DOMContentLoaded", () => {
  all(".table").forEach(enliven);
  for (const frame of all("[data-figure]")) charts.set(frame, { figure: held.figures[frame.dataset.figure] });
  for (const select of switches) Object.assign(select, { disabled: false, onchange: refresh });
  addEventListener("resize", plotShown);
  addEventListener("toggle", plotShown, true);
  refresh();
});

addEventListener("beforeprint", () => {
  const closed = all("details:not([open])");
  for (const details of closed) details.open = true;
  all(".chart").forEach(plot);
  addEventListener("afterprint", () => closed.forEach((details) => (details.open = false)), { once: true });
});
