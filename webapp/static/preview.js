// An upload's preview follows each change. The server draws it anew, and the parts that differ are replaced.
import { sizeProblem } from "./upload.js";

const TYPING_MS = 500;
const form = document.querySelector("[data-preview]");
let timer, pending;

function say(problem) {
  Object.assign(form.querySelector("#trouble"), { textContent: problem, hidden: !problem });
}

function stop() {
  clearTimeout(timer);
  pending?.abort();
}

async function update(action = "preview") {
  stop();
  const { signal } = (pending = new AbortController());
  const fields = [...new FormData(form)].filter(([, value]) => typeof value === "string");
  form.ariaBusy = "true";
  try {
    const body = new URLSearchParams([...fields, ["action", action]]);
    const response = await fetch(location.pathname, { method: "POST", body, signal });
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    if (!page.querySelector("[data-preview]")) {
      return location.replace(response.redirected ? response.url : location.href);
    }
    history.replaceState(null, "", response.url);
    swap(page);
    say("");
  } catch {
    if (signal.aborted) return;
    say("The lab is out of reach, so the preview is out of date. " +
      "Your settings are kept. Press Enter in a field to try again.");
  }
  form.ariaBusy = null;
}

function swap(page) {
  const focused = document.activeElement;
  const fields = (part) => [...part.querySelectorAll("input, select")];
  const values = (part) => fields(part).map((field) => field.checked || field.value).join("\n");
  for (const part of form.querySelectorAll("[data-part]")) {
    const fresh = page.getElementById(part.id);
    if (fresh.outerHTML !== part.outerHTML || values(fresh) !== values(part)) part.replaceWith(fresh);
  }
  const again = focused.isConnected ? null : document.getElementById(focused.id);
  if (again?.type === "text") {
    again.value = focused.value;
    again.setSelectionRange(focused.selectionStart, focused.selectionEnd);
  }
  again?.focus({ preventScroll: true });
}

form?.addEventListener("input", ({ target }) => {
  stop();
  if (target.type !== "file") {
    form.ariaBusy = "true";
    timer = setTimeout(update, target.type === "text" ? TYPING_MS : 0);
  } else if (target.files.length) {
    const problem = sizeProblem(target.files, Number(form.dataset.preview));
    say(problem);
    form.ariaBusy = problem ? null : "true";
    problem ? (target.value = "") : form.submit();
  }
});

form?.addEventListener("submit", (event) => {
  stop();
  if (event.submitter?.id === "start") return;
  event.preventDefault();
  update(event.submitter?.value);
});

// A field may have been changed before this script had loaded.
function changed(field) {
  if (field.options) return field.value !== (field.querySelector("[selected]") ?? field.options[0] ?? field).value;
  return field.type === "text" ? field.value !== field.defaultValue : field.checked !== field.defaultChecked;
}
if (form && [...form.elements].some(changed)) update();

// A link to a field leads into it, also where it is folded away.
form?.addEventListener("click", (event) => {
  const field = document.getElementById(event.target.closest("a[href^='#']")?.hash.slice(1));
  if (!field?.matches("input, select")) return;
  event.preventDefault();
  field.closest("details")?.setAttribute("open", "");
  field.focus();
  if (field.type === "file") field.click();
});

// Back must not bring a page from the browser's memory: its files may have been imported since.
addEventListener("pageshow", ({ persisted }) => {
  if (persisted && document.querySelector("[data-preview], [data-uploaded]")) location.reload();
});
