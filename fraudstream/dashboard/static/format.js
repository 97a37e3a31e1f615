// Numbers and times as people read them. Dates are in UTC, as on the topics.

const numbers = (options) => {
  const { format } = new Intl.NumberFormat("en", options);
  return (value) => (value == null ? "–" : format(value));
};
export const whole = numbers({ maximumFractionDigits: 0 });
export const money = numbers({ minimumFractionDigits: 2, maximumFractionDigits: 2 });
export const compact = numbers({ notation: "compact", maximumSignificantDigits: 3 });
export const short = numbers({ maximumSignificantDigits: 3 });
export const score = numbers({ minimumFractionDigits: 3, maximumFractionDigits: 3 });
export const signed = numbers({ minimumFractionDigits: 2, maximumFractionDigits: 2, signDisplay: "exceptZero" });
export const percent = numbers({ style: "percent", maximumFractionDigits: 1 });
const exact = numbers({ maximumFractionDigits: 3, useGrouping: false });

const UNIT_S = { ms: 0.001, s: 1, h: 3600, d: 86400 };

export function time(value) {
  return typeof value === "string" ? value.slice(0, 19).replace("T", " ") : exact(value);
}

export function ownTime(seconds, schema) {
  if (schema.time_unit) return exact(seconds / UNIT_S[schema.time_unit]);
  return time(new Date(seconds * 1000).toISOString());
}

export function duration(seconds) {
  const units = [["day", 86400], ["hour", 3600], ["minute", 60], ["second", 1]];
  const [unit, size] = units.find(([, size]) => seconds >= size) ?? units.at(-1);
  return `${short(seconds / size)} ${unit}${short(seconds / size) === "1" ? "" : "s"}`;
}

export const latency = (ms) => (ms < 1000 ? `${whole(ms)} ms` : `${short(ms / 1000)} s`);
export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1);
