import * as format from "./format.js";
import { empty } from "./page.js";

const colour = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`);
const font = (size) => `${size}px ${getComputedStyle(document.body).fontFamily}`;

function plot(element, height, options, data) {
  const chart = new uPlot({ width: element.clientWidth, height, ...options }, data, element);
  const observer = new ResizeObserver(() => chart.setSize({ width: element.clientWidth, height }));
  observer.observe(element);
  (chart.hooks.destroy ??= []).push(() => observer.disconnect());
  return chart;
}

export function sparkline(element) {
  const chart = plot(element, 34, {
    legend: { show: false },
    cursor: { show: false },
    padding: [2, 0, 1, 0],
    axes: [{ show: false }, { show: false }],
    scales: { x: { time: false }, y: { range: (_, __, most) => [0, most || 1] } },
    series: [{}, {
      stroke: () => colour("accent"), fill: () => `${colour("accent")}22`,
      width: 1.5, spanGaps: true, points: { show: false },
    }],
  }, [[], []]);
  return (times, values) => chart.setData([times, values]);
}

// A chart over event time, with drift events and swaps marked. A line is [label, colour].
export function timeChart(element, lines, range) {
  let chart, shown, view;
  const text = (value) => (range ? format.percent(value) : format.compact(value));

  function create() {
    const axis = {
      stroke: () => colour("quiet"), font: font(11), ticks: { show: false },
      grid: { stroke: () => colour("line"), width: 1 },
    };
    const dated = !view.schema.time_unit;
    const ownTimes = (_, ticks) => ticks.map((tick) => format.ownTime(tick, view.schema));
    const dates = [[86400, "{MMM} {D}"], [60, "{MMM} {D} {HH}:{mm}"], [0.001, "{HH}:{mm}:{ss}"]];
    element.replaceChildren();
    return plot(element, 200, {
      padding: [20, 16, 0, 0],
      tzDate: (seconds) => uPlot.tzDate(new Date(seconds * 1000), "Etc/UTC"),
      cursor: { y: false, drag: { x: false } },
      scales: {
        x: { time: dated, range: () => view.span },
        y: { range: range ?? ((_, __, most) => [0, most * 1.05 || 1]) },
      },
      axes: [
        { ...axis, size: 26, space: 90, grid: { show: false }, values: dated ? dates : ownTimes },
        { ...axis, size: 48, values: (_, ticks) => ticks.map(text) },
      ],
      series: [
        { label: "Until", value: (_, seconds) => (seconds == null ? "–" : format.ownTime(seconds, view.schema)) },
        ...lines.map(([label, tone]) => ({
          label, stroke: () => colour(tone), width: 2, spanGaps: true,
          points: { size: 4, fill: () => colour(tone) }, value: (_, value) => text(value),
        })),
      ],
      hooks: { drawClear: [shadeImmature], draw: [drawMarks] },
    }, view.data);
  }

  function shadeImmature(u) {
    const { ctx, bbox } = u;
    const from = Math.max(u.valToPos(view.matureS, "x", true), bbox.left);
    const width = bbox.left + bbox.width - from;
    ctx.save();
    ctx.fillStyle = colour("sunken");
    ctx.fillRect(from, bbox.top, width, bbox.height);
    Object.assign(ctx, { fillStyle: colour("quiet"), textAlign: "center", font: font(11 * uPlot.pxRatio) });
    if (width > 90 * uPlot.pxRatio) ctx.fillText("awaiting labels", from + width / 2, bbox.top + bbox.height * 0.65);
    ctx.restore();
  }

  function drawMarks(u) {
    const { ctx, bbox } = u, ratio = uPlot.pxRatio;
    let takenUntil = -Infinity;
    ctx.save();
    Object.assign(ctx, { font: font(11 * ratio), textAlign: "center", textBaseline: "bottom", lineWidth: ratio });
    ctx.setLineDash([4 * ratio, 3 * ratio]);
    for (const { time, label, tone } of view.marks) {
      if (time < view.span[0] || time > view.span[1]) continue;
      const x = Math.round(u.valToPos(time, "x", true)), half = ctx.measureText(label).width / 2;
      ctx.strokeStyle = ctx.fillStyle = colour(tone);
      ctx.beginPath();
      ctx.moveTo(x, bbox.top);
      ctx.lineTo(x, bbox.top + bbox.height);
      ctx.stroke();
      const middle = Math.max(x, takenUntil + half);
      if (middle - x < 2 * half) {
        ctx.fillText(label, middle, bbox.top - 3 * ratio);
        takenUntil = middle + half + 5 * ratio;
      }
    }
    ctx.restore();
  }

  return (next) => {
    if (shown === (shown = JSON.stringify(next))) return;
    view = next;
    if (view.data) return chart ? chart.setData(view.data) : (chart = create());
    chart = chart?.destroy();
    element.replaceChildren(empty(view.title, view.text));
  };
}
