// Drag and drop, with progress. Without scripts the form still posts.
const form = document.querySelector("[data-upload]");

export function sizeProblem(files, megabytes) {
  const large = [...files].find((file) => file.size > megabytes * 1e6);
  return large ? `${large.name} has more than ${megabytes} MB, which is the limit. Upload a part of it.` : "";
}

if (form) {
  const [zone, bar, problem] = [".drop", "progress", ".alert"].map((selector) => form.querySelector(selector));
  const fail = (message) => {
    Object.assign(problem, { textContent: message, hidden: false });
    bar.hidden = true;
  };

  document.addEventListener("dragover", (event) => {
    event.preventDefault();
    zone.classList.add("over");
  });
  document.addEventListener("dragleave", () => zone.classList.remove("over"));
  document.addEventListener("drop", (event) => {
    event.preventDefault();
    zone.classList.remove("over");
    form.elements.file.files = event.dataTransfer.files;
    form.requestSubmit();
  });

  form.addEventListener("submit", (event) => {
    event.preventDefault();
    const tooLarge = sizeProblem(form.elements.file.files, Number(form.dataset.upload));
    if (tooLarge) return fail(tooLarge);
    [bar.hidden, problem.hidden] = [false, true];
    const request = new XMLHttpRequest();
    request.open("POST", location.pathname);
    request.setRequestHeader("Accept", "application/json");
    request.responseType = "json";
    request.upload.onprogress = ({ loaded, total }) => (bar.value = loaded / total);
    request.onerror = () => fail("The upload was cut off. Check that the lab is running, and try again.");
    request.onload = () => {
      if (request.response?.next) return location.assign(request.response.next);
      if (request.status === 401) return location.reload(); // which shows the sign-in form
      fail(request.response?.error ?? "The lab could not take the upload. Reload this page, and try again.");
    };
    request.send(new FormData(form));
  });
}
