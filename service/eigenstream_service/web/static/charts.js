// Line charts, drawn by uPlot.

import { TIME } from "./rulers.js";

// A canvas cannot read the style sheet, so colours are looked up at each drawing.
const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(name).trim();
const darkMode = matchMedia("(prefers-color-scheme: dark)");

function axis(options) {
  const grid = { stroke: () => colour("--line"), width: 1 };
  const font = `11px ${colour("--font")}`;
  return { stroke: () => colour("--muted"), font, grid, ticks: { show: false }, gap: 6, lineGap: 1.1, ...options };
}

/** A line's colour, which turns to the alarm's above the limit. */
function paint(plot, variable, limit, opacity = "") {
  const { ctx, bbox } = plot;
  const above = (plot.valToPos(limit, "y", true) - bbox.top) / bbox.height;
  if (!(limit && above > 0 && above < 1)) return colour(variable) + opacity;
  const gradient = ctx.createLinearGradient(0, bbox.top, 0, bbox.top + bbox.height);
  gradient.addColorStop(above, colour("--bad") + opacity);
  gradient.addColorStop(above, colour(variable) + opacity);
  return gradient;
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

/** All in one path, so that bands which overlap are no darker than one. */
function drawBands(plot, bands) {
  const { ctx, bbox, scales } = plot;
  const x = (place) => plot.valToPos(Math.max(scales.x.min, Math.min(scales.x.max, place)), "x", true);
  ctx.save();
  ctx.beginPath();
  for (const [from, to] of bands.filter(([from, to]) => to >= scales.x.min && from <= scales.x.max)) {
    ctx.rect(x(from), bbox.top, Math.max(2, x(to) - x(from)), bbox.height);
  }
  ctx.fillStyle = `${colour("--bad")}1c`;
  ctx.fill();
  ctx.restore();
}

/**
 * A chart that fills its container. Without `tick` it has no axes. A `limit` is drawn as a dashed line, on a scale
 * that grows by powers above it. `onPoint` is called when `pointed` changes.
 */
export class Chart {
  #container;
  #options;
  #plot = null;
  #bands = [];
  #ruler = TIME;

  constructor(container, colours, options = {}) {
    this.#container = container;
    this.#options = { colours, ...options };
    new ResizeObserver(() => this.#plot?.setSize(this.#size())).observe(container);
    darkMode.addEventListener("change", () => this.#plot?.redraw());
    // uPlot follows only a mouse.
    for (const type of ["pointerdown", "pointermove"]) container.addEventListener(type, (event) => this.#point(event));
  }

  /** The index of the point under the pointer or the last tap, or null. */
  get pointed() {
    return this.#plot?.cursor.idx ?? null;
  }

  /** `data` is the places, then one array for each colour. `bands` are [from, to] pairs to shade. */
  draw(data, bands = [], ruler = TIME) {
    [this.#bands, this.#ruler] = [bands, ruler];
    if (this.#plot) this.#plot.setData(data);
    else this.#plot = new uPlot(this.#settings(), data, this.#container);
  }

  #point({ clientX, pointerType }) {
    if (!this.#plot || !this.#options.onPoint || pointerType === "mouse") return;
    const { left, width } = this.#plot.over.getBoundingClientRect();
    this.#plot.setCursor({ left: Math.max(0, Math.min(width, clientX - left)), top: 1 });
  }

  #size() {
    return { width: this.#container.clientWidth, height: this.#container.clientHeight };
  }

  #axes() {
    const { tick, limit } = this.#options;
    if (!tick) return [{ show: false }, { show: false }];
    const across = {
      splits: (plot, _, first, last) => this.#ruler.ticks(first, last, plot.width - 74),
      values: (_, places) => this.#ruler.labels(places),
    };
    const powers = (_, __, ___, most) => {
      if (most < 10) return [...new Set([0, 1, Math.floor(most)])];
      const step = Math.max(1, Math.ceil(Math.log10(most) / 3));
      return [0, ...[0, 1, 2, 3].map((power) => 10 ** (power * step))].filter((value) => value <= most);
    };
    const up = limit ? { splits: powers, filter: (_, values) => values } : {};
    return [
      axis({ size: 32, space: 1, grid: { show: false }, ...across }),
      axis({ size: 48, space: 28, values: (_, values) => values.map((value) => tick(value)), ...up }),
    ];
  }

  #settings() {
    const { colours, tick, limit = 0, filled, onPoint } = this.#options;
    const line = (variable) => ({
      stroke: (plot) => paint(plot, variable, limit),
      fill: filled ? (plot) => paint(plot, variable, limit, "22") : null,
      width: 1.75,
      points: { show: (plot, index) => tick && plot.data[index].filter((value) => value != null).length < 2, size: 7 },
    });
    return {
      ...this.#size(),
      axes: this.#axes(),
      padding: tick ? [8, 26, 0, 0] : [2, 0, 1, 0],
      legend: { show: false },
      cursor: {
        show: Boolean(onPoint),
        y: false,
        drag: { x: false, setScale: false },
        points: { size: 6, fill: (_, index) => colour(colours[index - 1]), stroke: () => colour("--card") },
      },
      scales: {
        x: { time: false, range: ({ data: [places] }) => this.#ruler.extent(places[0] ?? 0, places.at(-1) ?? 0) },
        y: { distr: limit ? 4 : 1, range: (_, __, most) => [0, 1.1 * Math.max(most ?? 0, 1.5 * limit) || 1] },
      },
      series: [{}, ...colours.map(line)],
      hooks: {
        drawAxes: [(plot) => drawBands(plot, this.#bands)],
        draw: limit ? [(plot) => drawLimit(plot, limit)] : [],
        setCursor: onPoint ? [onPoint] : [],
      },
    };
  }
}
