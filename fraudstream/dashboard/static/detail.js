// The chosen alert: its reasons, its card's transactions, and the verdict.

import { get, post } from "./api.js";
import * as format from "./format.js";
import { $, chip, confirmed, draw, empty, fill, h, table, toast } from "./page.js";

const CHANNELS = { both: "both", static: "static", sequence: "sequential", rule: "neither" };
const METHODS = {
  shap: "exact SHAP values", "tree-path": "estimated from the trees' paths",
  occlusion: "estimated by occlusion", deviation: "estimated from distance to the usual",
};
let alert = null, neighbours = null, changed = () => {};

export const chosenId = () => alert?.id;
export const whenChanged = (listener) => (changed = listener);
export const verdictChip = (verdict) =>
  chip(format.sentence(verdict ?? "open"), { fraud: "bad", genuine: "good" }[verdict]);

export async function choose(next) {
  [alert, neighbours] = [next, null];
  drawDetail();
  changed(false);
  // A fresh alert can be ahead of the ledger, so ask again until that has it.
  for (let waitMs = 1000; next?.card && chosenId() === next.id && waitMs < 60000; waitMs *= 2) {
    const found = await get("card", { id: next.id }).catch((error) => error.message);
    if (chosenId() === next.id) neighbours = found;
    drawDetail();
    if (Array.isArray(found) && found.some((row) => row.id === next.id)) return;
    await new Promise((resolve) => setTimeout(resolve, waitMs));
  }
}

export function keepFresh(latest) {
  if (latest.id !== chosenId()) return;
  alert = latest;
  drawDetail();
}

export async function sendVerdict(isFraud) {
  const labelled = alert && (await post("label", { id: alert.id, is_fraud: isFraud }));
  if (!labelled) return;
  toast(`Sent: ${labelled.id} is ${labelled.verdict}.`);
  keepFresh(labelled);
  changed(true);
}

async function snooze() {
  const { id, card } = alert;
  const text = "For a day of the stream's time, the model's alerts on this card are held back.";
  const done = (await confirmed(`Snooze card ${card}?`, text)) && (await post("snooze", { id }));
  if (done) toast(`Snoozed until ${format.time(done.until)}.`);
}

function reasons() {
  const most = Math.max(...alert.reasons.map((reason) => Math.abs(reason.contribution)));
  return h("ul.reasons", {}, alert.reasons.map((reason) => h("li", { title: reason.feature },
    h("span", {}, reason.text || `${reason.feature} is ${reason.value}`),
    fill(h("div.bar", {}), Math.max(reason.contribution, 0) / most || 0),
    h("span.number", {}, format.signed(reason.contribution)))));
}

function history() {
  if (!Array.isArray(neighbours)) return h("p.quiet", {}, neighbours ?? "Reading the ledger");
  if (!neighbours.length) return h("p.quiet", {}, "The ledger has none yet. The monitor writes it.");
  const verdict = (row) => (row.id === alert.id ? alert.verdict : row.verdict);
  return table([
    ["Time", "when", (row) => format.time(row.time).replace(/^\d{4}-/, "")],
    ["Merchant", "why", (row) => row.merchant || "–"],
    ["Amount", "number", (row) => format.money(row.amount)],
    ["Score", "number", (row) => h(verdict(row) === "fraud" ? "span.bad-text" : "span",
      { title: verdict(row) ?? "" }, verdict(row) === "fraud" && "● ", format.score(row.score))],
  ], neighbours, (row) => ({ ariaCurrent: String(row.id === alert.id) }));
}

function drawDetail() {
  $("#detail").classList.toggle("chosen", Boolean(alert));
  draw($("#detail"), [alert, neighbours], () => {
    if (!alert) return empty("Choose an alert", "J and K move through the list. F marks fraud, and G genuine.");
    const facts = {
      Card: alert.card, Merchant: alert.merchant, Time: format.time(alert.time), Id: alert.id,
      Score: `${format.score(alert.score)} (threshold ${format.short(alert.threshold)})`,
      Model: alert.model, Channel: CHANNELS[alert.channel], Rule: alert.rule,
    };
    const fact = ([name, value]) => value && h("div", {}, h("dt", {}, name), h("dd", {}, value));
    return [
      h("header", {},
        h("h2", {}, alert.amount == null ? "Alert" : format.money(alert.amount), verdictChip(alert.verdict)),
        h("button.bad", { onclick: () => sendVerdict(true) }, "Fraud"),
        h("button.good", { onclick: () => sendVerdict(false) }, "Genuine"),
        h("button.close", { onclick: () => choose(null), ariaLabel: "Close" }, "×")),
      h("div.scroll", {},
        h("dl", {}, Object.entries(facts).map(fact)),
        h("h3", {}, alert.channel === "rule" ? "What the model saw" : "Why",
          h("span.quiet", {}, METHODS[alert.reasons_method])),
        reasons(),
        alert.card && [
          h("h3", {}, "This card's transactions", h("button.link", { onclick: snooze }, "Snooze card")),
          history(),
        ]),
    ];
  });
}

drawDetail();
