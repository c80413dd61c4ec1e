// Drag and drop, with progress. Without scripts the form still posts.
const form = document.querySelector("[data-upload]");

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
    const limit = Number(form.dataset.upload);
    const large = [...form.elements.file.files].find((file) => file.size > limit * 1e6);
    if (large) return fail(`${large.name} has more than ${limit} MB, which is the limit. Upload a part of it.`);
    [bar.hidden, problem.hidden] = [false, true];
    const request = new XMLHttpRequest();
    request.open("POST", location.pathname);
    request.setRequestHeader("Accept", "application/json");
    request.responseType = "json";
    request.upload.onprogress = ({ loaded, total }) => (bar.value = loaded / total);
    request.onerror = () => fail("The upload was cut off. Check that the lab is running, and try again.");
    request.onload = () => (request.response?.next ? location.assign(request.response.next) : fail(request.response?.error));
    request.send(new FormData(form));
  });
}
