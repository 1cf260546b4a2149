// A service's charts, on one time axis and with one cursor.

import { h } from "../lib/dom.js";
import { compact, day, milliseconds, number, time } from "../lib/format.js";

/** @typedef {{figure: Figure, label: string, colour: string, area?: boolean, dashed?: boolean, stepped?: boolean, thin?: boolean}} Line */
/** @typedef {{title: string, height: number, lines: Line[], format: (value: Maybe) => string, tick: (value: Maybe) => string, steps?: number[]}} Chart */

const WHOLE = [1, 10, 100, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8].flatMap((power) => [power, 2 * power, 5 * power]);
const ROUND_MILLISECONDS = [
  ...WHOLE.slice(0, 13),
  30e3,
  ...[1, 2, 5, 10, 30, 60, 120, 360, 720, 1440, 7200, 43_200].map((minutes) => minutes * 60e3),
];

/** @type {Chart[]} */
const CHARTS = [
  {
    title: "Wait",
    height: 150,
    format: milliseconds,
    tick: (ms) => (ms ? milliseconds(ms) : "0"),
    steps: ROUND_MILLISECONDS,
    lines: [
      { figure: "worst_wait_ms", label: "Worst", colour: "--accent-soft", area: true, thin: true },
      { figure: "wait_ms", label: "Mean", colour: "--accent" },
      { figure: "max_wait_ms", label: "Promise", colour: "--bad", dashed: true, stepped: true, thin: true },
    ],
  },
  {
    title: "Replicas",
    height: 120,
    format: number,
    tick: compact,
    steps: WHOLE,
    lines: [
      { figure: "ready", label: "Ready", colour: "--fleet-soft", area: true, stepped: true, thin: true },
      { figure: "replicas", label: "Set", colour: "--fleet", stepped: true },
      { figure: "target", label: "Advised", colour: "--warn", dashed: true, stepped: true },
    ],
  },
  {
    title: "Throughput",
    height: 90,
    format: number,
    tick: compact,
    lines: [{ figure: "throughput", label: "Finished a second", colour: "--muted", area: true }],
  },
  {
    title: "Backlog",
    height: 90,
    format: number,
    tick: compact,
    steps: WHOLE,
    lines: [{ figure: "backlog", label: "Waiting", colour: "--muted", area: true }],
  },
];

/** Asked for at every drawing, so that it follows the theme. @param {string} name @param {string} opacity In hex. */
const colour =
  (name, opacity = "") =>
  () =>
    getComputedStyle(document.body).getPropertyValue(name) + opacity;

/** @param {(at: number) => void} onPick Takes the end of the step that was clicked. */
export function createCharts(onPick) {
  const help = "Charts. The arrow keys move through time, and Enter opens the last change of count before then.";
  const node = h("div", { class: "charts", tabindex: 0, role: "group", "aria-label": help });
  const plots = CHARTS.map((chart) => new uPlot(options(chart), [[], ...chart.lines.map(() => [])], node));
  const [first, fleet] = plots;
  let step = 0;

  const pick = () => typeof first.cursor.idx === "number" && onPick(first.data[0][first.cursor.idx] + step);
  for (const plot of plots) plot.over.addEventListener("click", pick);
  node.onkeydown = (event) => {
    if (event.key === "Enter") pick();
    const move = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (!move) return;
    const times = first.data[0];
    const index = Math.max(
      0,
      Math.min(times.length - 1, (first.cursor.idx ?? times.length) + move * (event.shiftKey ? 10 : 1)),
    );
    for (const plot of plots) plot.setCursor({ left: plot.valToPos(times[index], "x"), top: 0 });
  };
  node.onblur = () => {
    for (const plot of plots) plot.setCursor({ left: -10, top: -10 });
  };
  new ResizeObserver(() => {
    for (const plot of plots) plot.setSize({ width: node.clientWidth, height: plot.height });
  }).observe(node);
  matchMedia("(prefers-color-scheme: dark)").onchange = () => {
    for (const plot of plots) plot.redraw();
  };

  return {
    node,
    /** @param {Past} past */
    show({ points, step: seconds }) {
      step = seconds;
      plots.forEach((plot, index) => {
        const columns = CHARTS[index].lines.map(({ figure }) => points.map((point) => point[figure]));
        plot.setData([points.map((point) => point.at), ...columns]);
        plot.root.classList.toggle(
          "unknown",
          columns.flat().every((value) => value === null),
        );
      });
    },
    /** Outside a dry run, the advice is the count that is set. @param {boolean} show */
    showAdvice(show) {
      const advice = fleet.series.length - 1;
      if (fleet.series[advice].show !== show) fleet.setSeries(advice, { show });
    },
  };
}

/** @param {Chart} chart @returns {uPlot.Options} */
function options({ title, height, lines, format, tick, steps }) {
  const axis = {
    stroke: colour("--muted"),
    font: `11px ${getComputedStyle(document.body).fontFamily}`,
    ticks: { show: false },
    grid: { stroke: colour("--line"), width: 1 },
  };
  return {
    title,
    width: 300,
    height,
    padding: [8, 16, 0, 0],
    cursor: { y: false, drag: { x: false, y: false }, sync: { key: "time" }, points: { size: 6 } },
    legend: { markers: { width: 0, fill: (_, index) => `var(${lines[index - 1].colour})` } },
    scales: { y: { range: (_, __, most) => [0, (most || 1) * 1.1] } },
    axes: [
      { ...axis, size: 22, gap: 4, space: 70, grid: { show: false }, values: (_, times) => times.map(timeTick) },
      { ...axis, size: 52, space: 24, ...(steps && { incrs: steps }), values: (_, values) => values.map(tick) },
    ],
    series: [{ label: "At", value: (_, at) => (at ? time(at) : "") }, ...lines.map((line) => series(line, format))],
  };
}

/** @param {Line} line @param {Chart["format"]} format @returns {uPlot.Series} */
function series({ label, colour: name, area, dashed, stepped, thin }, format) {
  return {
    label,
    stroke: colour(name),
    width: thin ? 1 : 1.5,
    ...(area && { fill: colour(name, thin ? "66" : "22") }),
    ...(dashed && { dash: [5, 4].map((length) => length * devicePixelRatio) }),
    ...(stepped && { paths: uPlot.paths.stepped?.({ align: 1 }) }),
    points: { show: false, size: 4, fill: colour(name), filter: (plot, index) => lonePoints([...plot.data[index]]) },
    // Without a cursor the legend has the newest value. The last step may have only just begun.
    value: (plot, value, index, at) =>
      format(at === null ? (plot.data[index]?.at(-1) ?? plot.data[index]?.at(-2)) : value),
  };
}

/** The points between two gaps, which no line would show. @param {Maybe[]} values */
function lonePoints(values) {
  const isKnown = (/** @type {number} */ index) => typeof values[index] === "number";
  return [...values.keys()].filter((index) => isKnown(index) && !isKnown(index - 1) && !isKnown(index + 1));
}

/** @param {number} at */
function timeTick(at) {
  const clock = new Date(at * 1000).toLocaleTimeString("en-GB", { timeStyle: "short" });
  return clock === "00:00" ? day(at) : clock;
}
