import { $, toast } from "./page.js";

export class Refusal extends Error {}

async function call(path, options, patienceMs) {
  const token = sessionStorage.getItem("token");
  const headers = { "Content-Type": "application/json", ...(token && { Authorization: `Bearer ${token}` }) };
  const response = await fetch(`api/${path}`, { ...options, headers, signal: AbortSignal.timeout(patienceMs) });
  if (response.status === 401 && token === sessionStorage.getItem("token")) askForToken(Boolean(token));
  if (!response.ok) throw new Refusal(await response.text());
  return response.json();
}

export const get = (path, query = {}) => call(`${path}?${new URLSearchParams(query)}`, {}, 10000);

// Resolves to nothing if it failed, and says so.
export async function post(path, body = {}) {
  try {
    return await call(path, { method: "POST", body: JSON.stringify(body) }, 90000);
  } catch (error) {
    const lost = "The dashboard did not answer, so this may not have been done. Try again.";
    toast(error instanceof Refusal ? error.message : lost, true);
  }
}

function askForToken(wasWrong) {
  const dialog = $("#sign-in");
  if (dialog.open) return;
  dialog.querySelector("span").textContent = wasWrong ? "That token is wrong." : "";
  dialog.querySelector("form").onsubmit = () =>
    sessionStorage.setItem("token", dialog.querySelector("input").value.trim());
  dialog.showModal();
}
