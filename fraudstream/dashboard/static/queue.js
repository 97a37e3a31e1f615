// The list of alerts: its filters, pages and keys.

import { get } from "./api.js";
import { chosenId, choose, keepFresh, sendVerdict, verdictChip, whenChanged } from "./detail.js";
import * as format from "./format.js";
import { $, draw, empty, h, table } from "./page.js";

const query = { show: "all", order: "newest", search: "", page: 0 };
const list = $("#alerts"), tabs = [...$("#tabs").children];
let alerts = [], asked = 0, state, pointing = false;

const why = (alert) => (alert.rule ? `Rule: ${alert.rule}` : alert.reasons?.[0]?.text ?? "");
const COLUMNS = [
  ["Time", "when", (alert) => format.time(alert.time).replace(/^\d{4}-/, "")],
  ["Score", "number", (alert) => format.score(alert.score)],
  ["Amount", "number", (alert) => format.money(alert.amount)],
  ["Card", "name", (alert) => alert.card ?? "–"],
  ["Main reason", "why", (alert) => h("span", { title: why(alert) }, why(alert))],
  ["Verdict", "verdict", (alert) => verdictChip(alert.verdict)],
];

// Rows must not move under a pointer that is about to click one, so only a person's act forces.
export async function refreshQueue(nextState, force = false) {
  state = nextState ?? state;
  if (!state) return;
  const held = () => pointing && alerts.length > 0 && !force;
  const turn = ++asked, page = await get("alerts", query);
  if (turn !== asked && !force) return;
  for (const tab of tabs) tab.lastChild.textContent = format.whole(page.counts[tab.value]);
  page.alerts.forEach(keepFresh);
  $("#queue-note").textContent = held() ? "Held still while you point at it"
    : page.alerts.length ? `Page ${query.page + 1}` : "";
  if (held()) return;
  alerts = page.alerts;
  $("#previous").disabled = query.page === 0;
  $("#next").disabled = !page.more;
  drawList(page.counts.all);
}

function drawList(total) {
  const columns = COLUMNS.filter(([title]) => title !== "Card" || state.schema?.card);
  const focused = list.contains(document.activeElement) && document.activeElement.alertId;
  const nothing = () => {
    if (!state.active) return empty("No model yet", "Run “fraudstream train FILE”. Scoring starts by itself.");
    if (!state.read.includes("alerts")) return empty("Reading the alerts", "");
    if (!total) return empty("No alerts yet", "Send transactions, for example with “fraudstream replay FILE”.");
    return empty("No alert matches", "Try another tab, page or search.");
  };
  const row = (alert) => ({
    alertId: alert.id, tabIndex: 0, ariaCurrent: String(alert.id === chosenId()),
    onclick: () => choose(alert), onkeydown: (event) => event.key === "Enter" && choose(alert),
  });
  const key = alerts.length ? [alerts, chosenId()] : [total, state.active, state.read];
  draw(list, key, () => (alerts.length ? table(columns, alerts, row) : nothing()));
  [...list.querySelectorAll("tr")].find((tr) => tr.alertId === focused)?.focus({ preventScroll: true });
}

// A failure here shows as the lost connection, at the next poll.
const refreshNow = () => refreshQueue(state, true).catch(() => {});

function ask(change) {
  Object.assign(query, { page: 0 }, change);
  for (const tab of tabs) tab.ariaPressed = String(tab.value === query.show);
  list.scrollTop = 0;
  refreshNow();
}

function step(by) {
  const alert = alerts[alerts.findIndex(({ id }) => id === chosenId()) + by];
  if (!alert) return;
  choose(alert);
  list.querySelector("[aria-current=true]").scrollIntoView({ block: "nearest" });
}

whenChanged((labelled) => (labelled ? refreshNow() : drawList(alerts.length)));
for (const tab of tabs) tab.onclick = () => ask({ show: tab.value });
$("#search").oninput = ({ target }) => ask({ search: target.value });
$("#order").onchange = ({ target }) => ask({ order: target.value });
$("#previous").onclick = () => ask({ page: Math.max(query.page - 1, 0) });
$("#next").onclick = () => ask({ page: query.page + 1 });
list.onpointerenter = (event) => (pointing = event.pointerType === "mouse");
list.onpointerleave = () => (pointing = false);

const KEYS = {
  j: () => step(1), k: () => step(-1), Escape: () => choose(null),
  f: () => sendVerdict(true), g: () => sendVerdict(false),
};
document.onkeydown = (event) => {
  const busy = event.target.matches("input, select") || $("dialog[open]");
  if (!(busy || event.ctrlKey || event.metaKey || event.altKey)) KEYS[event.key]?.();
};
