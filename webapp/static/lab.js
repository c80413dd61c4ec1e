import { drawCharts } from "./charts.js";
import "./preview.js";
import "./upload.js";

const PATIENCE_MS = 20_000;

// While work is under way, #live is replaced with the server's newer copy of it.
async function refresh(shown) {
  const live = document.getElementById("live");
  if (!live?.dataset.poll) return;
  await new Promise((resume) => setTimeout(resume, Number(live.dataset.poll)));
  const inUse = live.querySelector(".dropdown-menu.show, select:focus, :active");
  if (!document.hidden && !inUse) {
    const response = await fetch(location.href, { signal: AbortSignal.timeout(PATIENCE_MS) }).catch(() => null);
    if (response?.redirected || [401, 404].includes(response?.status)) return location.replace(response.url);
    const page = new DOMParser().parseFromString((await response?.text().catch(() => "")) ?? "", "text/html");
    const fresh = page.getElementById("live");
    const warning = document.querySelector("#away p");
    warning.hidden = Boolean(fresh);
    warning.querySelector("span").textContent = fresh ? "" : (page.querySelector("[role=alert]")?.textContent ?? "");
    if (fresh && fresh.outerHTML !== shown) {
      shown = fresh.outerHTML;
      swap(live, fresh);
    }
  }
  refresh(shown);
}

// Keeps the reader's place: the focus, open sections, sideways scrolling, and charts that have not changed.
function swap(old, fresh) {
  const all = (root, selector) => [...root.querySelectorAll(selector)];
  const controls = "a, button, select, summary, [tabindex]";
  const focused = all(old, controls).indexOf(document.activeElement);
  const opened = all(old, "details").map((details) => details.open);
  const scrolled = all(old, ".table-responsive").map((table) => table.scrollLeft);
  const drawn = new Map(all(old, ".chart").map((chart) => [chart.dataset.figure, chart]));
  for (const chart of all(fresh, ".chart")) {
    if (drawn.has(chart.dataset.figure)) chart.replaceWith(drawn.get(chart.dataset.figure));
  }
  for (const chart of all(old, ".chart")) window.Plotly?.purge(chart);
  old.replaceWith(fresh);
  all(fresh, "details").forEach((details, at) => (details.open = opened[at]));
  all(fresh, ".table-responsive").forEach((table, at) => (table.scrollLeft = scrolled[at] ?? 0));
  all(fresh, controls)[focused]?.focus({ preventScroll: true });
  drawCharts();
}

document.addEventListener("click", (event) => {
  if (event.target.closest("[data-back]")) history.back();
});

document.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey) && event.target.matches("#q, #setup, #punchline")) {
    event.target.form.requestSubmit();
  }
});

// Saving and linking take the query as it stands, as the export does. After Back the browser refills the box without
// an input event, so it is read at the last moment.
const query = document.querySelector("textarea#q");
document.querySelector("[type=hidden][name=q]")?.form.addEventListener("formdata", ({ formData }) => {
  if (query) formData.set("q", query.value);
});
for (const link of document.querySelectorAll("[data-query-link]")) {
  const update = () => (link.search = new URLSearchParams({ q: query.value }));
  query.addEventListener("input", update);
  for (const event of ["pointerenter", "focus", "click"]) link.addEventListener(event, update);
}

const faulty = document.querySelector("textarea[data-position]");
if (faulty) {
  const at = [...faulty.value].slice(0, faulty.dataset.position - 1).join("").length;
  faulty.focus();
  faulty.setSelectionRange(at, at);
}

drawCharts();
refresh();
