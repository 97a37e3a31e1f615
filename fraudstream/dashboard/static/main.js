// Polls while the page is in view, and says plainly when what it shows is stale.

import { Refusal, get } from "./api.js";
import { drawFlow, drawQuality, flowIsFresh } from "./figures.js";
import * as format from "./format.js";
import { drawModels } from "./models.js";
import { $, draw, h } from "./page.js";
import { refreshQueue } from "./queue.js";

const EVERY_MS = 1000;
let heardAt = null;

function drawStanding(label, tone, notices) {
  Object.assign($("#connection"), { textContent: label, className: `chip ${tone}` });
  document.body.classList.toggle("stale", tone === "bad");
  draw($("#notices"), notices, () => notices.map((text) => h(`p.${tone}`, {}, text)));
}

function drawHeader(state) {
  const services = ["scorer", "monitor", "trainer"].map((name) => {
    const states = state.services.filter(({ service }) => service === name).map(({ state }) => state);
    const worst = ["stalled", "healthy", "starting"].find((each) => states.includes(each));
    return [name, states.length, worst ?? "not running"];
  });
  draw($("#services"), services, () => services.map(([name, count, worst]) =>
    h(`li.${{ healthy: "up", starting: "starting" }[worst] ?? "down"}`, {},
      count > 1 ? `${count} ${name}s` : name, worst !== "healthy" && ` ${worst}`)));
  const facts = [
    `${state.prefix}.*`,
    state.active && `model ${state.active.model}`,
    state.rules && `${format.whole(state.rules)} rule${state.rules > 1 ? "s" : ""}`,
    state.clock_s != null && `stream time ${format.ownTime(state.clock_s, state.schema)}`,
  ].filter(Boolean);
  draw($("#facts"), facts, () => facts.map((fact) => h("span", {}, fact)));

  const notices = [...state.problems];
  if (state.points.length && !flowIsFresh(state) && !notices.length) {
    notices.push("Kafka does not answer, so new alerts cannot show.");
  }
  if (notices.length) drawStanding("Needs attention", "warn", notices);
  else drawStanding("Live", "good", []);
}

async function poll() {
  try {
    const state = await get("state");
    heardAt = new Date();
    for (const drawPart of [drawHeader, drawFlow, drawQuality, drawModels]) drawPart(state);
    await refreshQueue(state);
  } catch (error) {
    const since = heardAt ? ` What you see is from ${heardAt.toLocaleTimeString()}.` : "";
    const cause = error instanceof Refusal ? error.message : "The dashboard does not answer. Trying again.";
    drawStanding("Disconnected", "bad", [cause + since]);
  }
}

for (;;) {
  if (!document.hidden && !$("#sign-in").open) await poll();
  await new Promise((resolve) => setTimeout(resolve, EVERY_MS));
}
