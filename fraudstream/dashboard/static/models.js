// Model versions with their evidence, retraining and rollback, and what has happened.

import { post } from "./api.js";
import * as format from "./format.js";
import { $, chip, confirmed, draw, empty, h, table, toast } from "./page.js";

const TONES = { promoted: "good", failed: "bad", rejected: "bad", rolled_back: "warn" };
let active = null, awaited = null;

function evidence({ evidence: e }) {
  if (!e) return h("span.quiet", {}, "Trained from a file");
  return [
    `PR-AUC ${format.score(e.challenger_pr_auc)} against ${e.champion}'s ${format.score(e.champion_pr_auc)}`,
    h("small", {}, `on ${format.whole(e.data.frauds)} later frauds, better in ${format.percent(e.confidence)} of resamples. F1 ${format.score(e.challenger_f1)} against ${format.score(e.champion_f1)}`),
  ];
}

function standing(version) {
  if (version.active) return chip(version.pinned ? "Pinned" : "Serving", "good");
  return version.evidence?.passed === false && chip("Rejected", "bad");
}

const COLUMNS = [
  ["Version", "when", (v) => [h("strong", {}, v.model), " ", standing(v)]],
  ["Fitted on", "wide", (v) => [
    `${format.whole(v.data.rows)} rows, ${format.whole(v.data.frauds)} frauds`,
    h("small", {}, `until ${format.time(v.data.last)}`, v.injected_drift && ", with invented drift"),
  ]],
  ["CV PR-AUC", "number", (v) => format.score(v.metrics.pr_auc)],
  ["Evidence", "wide", evidence],
  ["", "number", (v) => !v.active && h("button.link", { onclick: () => swap(v.model) }, "Promote")],
];

async function swap(to) {
  const from = active.model;
  const title = to ? `Promote ${to}?` : `Roll back to ${active.previous.at(-1)}?`;
  if (!(await confirmed(title, `Every scorer stops using ${from} within seconds.`))) return;
  const done = await post("swap", { active: from, to });
  if (done) toast(`${done.active} serves now.`);
}

const entry = (label, tone, text, when) =>
  h("li", {}, chip(label, tone), h("div", {}, text, h("small", {}, when)));

function modelEntry(e) {
  const label = format.sentence(e.event.replace("_", " "));
  const text = `${e.model ?? "Retraining"}: ${e.reason}`;
  return entry(label, TONES[e.event], text, `${format.time(e.at)} UTC, by ${e.by}`);
}

function driftEntry(e) {
  const moved = e.signals.slice(0, 3).map((s) =>
    `${s.name} (${s.statistic}) went from ${format.short(s.from)} to ${format.short(s.to)}`);
  const when = `${e.kind}, at stream time ${format.time(e.time)}; ${e.action}`;
  return entry("Drift", "warn", moved.join("; "), when);
}

export function drawModels(state) {
  const { versions, events, drift } = state;
  active = state.active;
  const answer = events.find((e) => e.requests.includes(awaited));
  if (answer) {
    toast(`${answer.model ?? "Retraining"} ${answer.event}: ${answer.reason}`, answer.event === "failed");
    awaited = null;
  }
  const trainer = state.services.some(({ service }) => service === "trainer");
  $("#rollback").disabled = !active?.previous.length;
  $("#retrain").disabled = !active || Boolean(awaited);
  $("#retrain").textContent = !awaited ? "Retrain" : trainer ? "Retraining…" : "Queued for a trainer";
  draw($("#versions"), versions, () => (versions.length
    ? table(COLUMNS, versions.toReversed()) : empty("No model yet", "Run “fraudstream train FILE”.")));

  const timeline = [
    ...events.map((e) => [Date.parse(e.at) + 999, () => modelEntry(e)]),
    ...drift.map((e) => [e.at_ms, () => driftEntry(e)]),
  ].sort(([a], [b]) => a - b).reverse();
  draw($("#activity"), [events, drift], () => (timeline.length
    ? h("ul", {}, timeline.map(([, build]) => build()))
    : empty("Nothing yet", "Drift events and changes of model show here.")));
}

$("#rollback").onclick = () => swap(null);
$("#retrain").onclick = async () => {
  awaited = (await post("retrain"))?.id;
  if (awaited) toast("Asked for a retraining. The challenger serves only if it beats the champion.");
};
