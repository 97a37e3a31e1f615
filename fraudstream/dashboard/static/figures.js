// The tiles and the two charts of quality.

import { sparkline, timeChart } from "./charts.js";
import * as format from "./format.js";
import { $, fill } from "./page.js";

const FRESH_S = 20;
const sparks = ["throughput", "lag", "latency"].map((name) => sparkline($(`#${name} .spark`)));
const qualityChart = timeChart($("#quality-chart"), [["Precision", "accent"], ["Recall", "good"]], [0, 1]);
const moneyChart = timeChart($("#money-chart"), [["Caught", "good"], ["Missed", "bad"]]);

function tile(name, value, note, share) {
  $(`#${name} b`).textContent = value;
  $(`#${name} p`).textContent = note;
  const bar = $(`#${name} .bar`);
  if (bar) fill(bar, share).hidden = share == null;
}

export function flowIsFresh({ points, now }) {
  return points.length > 0 && points.at(-1)[0] > now - FRESH_S;
}

export function drawFlow(state) {
  const { points, latency } = state, fresh = flowIsFresh(state);
  const recent = points.filter(([at]) => at >= points.at(-1)[0] - 3);
  const rate = recent.reduce((sum, point) => sum + point[1], 0) / recent.length;
  tile("throughput", fresh ? (rate < 10 ? format.short : format.whole)(rate) : "–", "transactions a second");
  tile("lag", fresh ? format.whole(points.at(-1)[2]) : "–", "waiting to be scored");
  if (fresh && latency) {
    tile("latency", format.latency(latency.median_ms), `median; slowest ${format.latency(latency.slowest_ms)}`);
  } else {
    tile("latency", "–", "no sample in the last minute");
  }
  sparks.forEach((show, i) => show(points.map(([at]) => at), points.map((point) => point[i + 1])));
}

export function drawQuality({ quality: q, schema, drift, read }) {
  if (!q) {
    const waiting = read.includes("ledger")
      ? { title: "No fraud label yet", text: "Quality shows once transactions have been scored and labelled." }
      : { title: "Reading the ledger", text: "" };
    for (const name of ["precision", "recall", "money"]) tile(name, "–", "awaiting labels");
    for (const name of ["#period", "#money-unit", "#quality-note"]) $(name).textContent = "";
    return [qualityChart, moneyChart].forEach((show) => show(waiting));
  }
  const total = q.money_caught + q.money_missed, { series } = q, { whole } = format;
  const of = (count, noun) => (count ? `${whole(q.caught)} of ${whole(count)} ${noun}` : "awaiting labels");
  tile("precision", format.percent(q.precision), of(q.alerts, "alerts"), q.precision);
  tile("recall", format.percent(q.recall), of(q.frauds, "frauds"), q.recall);
  if (total) tile("money", whole(q.money_caught), `of ${whole(total)} in fraud`, q.money_caught / total);
  else tile("money", "–", schema.amount ? "awaiting labels" : "this data has no amounts");

  const marks = [
    ...drift.map((event) => ({ time: event.time_s, label: "drift", tone: "warn" })),
    ...q.swaps.map((swap) => ({ time: swap.time, label: swap.model, tone: "swap" })),
  ].sort((a, b) => a.time - b.time);
  const view = { schema, marks, matureS: q.mature_s, span: [q.first_s, Math.max(q.clock_s, q.first_s + 1)] };
  const running = (values, sum = 0) => values.map((value) => (sum += value));
  const missed = series.frauds.map((frauds, i) => frauds - series.caught[i]);
  const sums = schema.amount ? [series.money_caught, series.money_missed] : [series.caught, missed];
  qualityChart({ ...view, data: [series.time, series.precision, series.recall] });
  moneyChart({ ...view, data: [series.time, ...sums.map((values) => running(values))] });

  $("#period").textContent = `a point for every ${format.duration(q.step_s).replace(/^1 /, "")}`;
  $("#money-unit").textContent = schema.amount ? "running total of amounts" : "running count";
  $("#quality-note").textContent = [
    `The model's own alerts, before rules, until ${format.ownTime(q.mature_s, schema)}.`,
    q.maturity_s ? `A transaction counts once it is ${format.duration(q.maturity_s)} old, and with no label it counts as genuine.`
      : "A transaction with no label counts as genuine.",
    q.left_out_as_trained_on ? "Transactions from a version's own training period are left out." : "",
  ].join(" ");
}
