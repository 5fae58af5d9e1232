// Line charts over time, drawn by uPlot.

import { clock } from "./format.js";

// A canvas cannot read the style sheet, so colours are looked up at each drawing.
const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(name).trim();
const darkMode = matchMedia("(prefers-color-scheme: dark)");

function axis(options) {
  const grid = { stroke: () => colour("--line"), width: 1 };
  const font = `11px ${colour("--font")}`;
  return { stroke: () => colour("--muted"), font, grid, ticks: { show: false }, gap: 6, ...options };
}

function line(variable, filled) {
  const fill = filled ? () => `${colour(variable)}22` : null;
  return { stroke: () => colour(variable), fill, width: 1.75, points: { show: (plot) => plot.data[0].length < 2 } };
}

function drawLimit(plot, limit) {
  const { ctx, bbox } = plot;
  const y = Math.round(plot.valToPos(limit, "y", true));
  ctx.save();
  ctx.strokeStyle = colour("--bad");
  ctx.lineWidth = devicePixelRatio;
  ctx.setLineDash([4 * devicePixelRatio, 4 * devicePixelRatio]);
  ctx.beginPath();
  ctx.moveTo(bbox.left, y);
  ctx.lineTo(bbox.left + bbox.width, y);
  ctx.stroke();
  ctx.restore();
}

/**
 * A chart that fills its container. Without `tick` it has no axes. `limit` is drawn as a dashed line,
 * and `onHover` gets the index of the point under the pointer, or null.
 */
export class Chart {
  #container;
  #options;
  #plot = null;
  #colours = null;

  constructor(container, options = {}) {
    this.#container = container;
    this.#options = options;
    new ResizeObserver(() => this.#plot?.setSize(this.#size())).observe(container);
    darkMode.addEventListener("change", () => this.#plot?.redraw());
  }

  /** `data` is the times, then one array for each of `colours`, which are names of CSS variables. */
  draw(data, colours) {
    if (this.#colours === colours.join()) return this.#plot.setData(data);
    this.#plot?.destroy();
    this.#colours = colours.join();
    this.#plot = new uPlot(this.#settings(colours), data, this.#container);
  }

  #size() {
    return { width: this.#container.clientWidth, height: this.#container.clientHeight };
  }

  #settings(colours) {
    const { tick, limit = 0, filled, onHover } = this.#options;
    const axes = tick
      ? [
          axis({ size: 22, space: 96, grid: { show: false }, values: (_, times) => times.map(clock) }),
          axis({ size: 48, space: 28, values: (_, values) => values.map((value) => tick(value)) }),
        ]
      : [{ show: false }, { show: false }];
    return {
      ...this.#size(),
      axes,
      padding: tick ? [8, 26, 0, 0] : [2, 0, 1, 0],
      legend: { show: false },
      cursor: { show: Boolean(onHover), y: false, drag: { x: false, setScale: false }, points: { size: 6 } },
      scales: {
        x: { range: (_, first, last) => [Math.min(first, last - 10), last] },
        y: { range: (_, least, most) => [0, 1.1 * Math.max(most ?? 0, 1.1 * limit) || 1] },
      },
      series: [{}, ...colours.map((variable) => line(variable, filled))],
      hooks: {
        draw: limit ? [(plot) => drawLimit(plot, limit)] : [],
        setCursor: onHover ? [(plot) => onHover(plot.cursor.idx)] : [],
      },
    };
  }
}
