// Gradio runs this for each panel, with `element`, `props`, `watch` and `trigger`. It draws the HTML that the server
// sends, and sends back the `data-` attributes of what is used, as the Gradio event that its `data-event` names.
const root = document.createElement("div");
root.className = "hfc";
element.after(root);

function send(source, more = {}) {
  if (source.matches("select, form[data-event]")) window.onbeforeunload = () => true; // a reload would lose that change
  if (source.dataset.saves) window.onbeforeunload = null;
  trigger(source.dataset.event || "submit", { action: { ...source.dataset, ...more } });
}

const keyOf = (node) => node.dataset.key ?? JSON.stringify({ ...node.dataset, step: null, score: null });
const words = () => [...root.querySelectorAll("[data-word]")];

function draw() {
  const focused = root.contains(document.activeElement) && document.activeElement;
  const editing = focused && focused.closest(".editor");
  const wanted = focused && !editing && keyOf(focused);
  root.innerHTML = props.value ?? "";
  markWords();
  if (!focused) return;
  const controls = [...root.querySelectorAll("button:enabled, input, select, [data-word]")];
  const word = editing && words().find((node) => +node.dataset.word >= +editing.dataset.index);
  (word || controls.find((node) => keyOf(node) === wanted) || words()[0] || controls.find((node) => node.offsetParent))?.focus({ preventScroll: true });
}

// A heat map is one stop for Tab. The arrow keys move among its words.
function markWords() {
  const card = root.querySelector("[data-words]");
  if (!card) return;
  const indices = JSON.parse(card.dataset.words);
  for (const text of card.querySelectorAll("dd[data-view]")) {
    text.querySelectorAll("[data-score]").forEach((word, place) => {
      if (indices[place] === null) return;
      Object.assign(word, { role: "button", tabIndex: text.querySelector("[data-word]") ? -1 : 0 });
      word.dataset.word = indices[place];
    });
    if (text.querySelector("[data-word]")) text.removeAttribute("tabindex");
  }
}

function openEditor(word) {
  const editor = root.querySelector(".editor");
  closeEditor();
  word.classList.add("picked");
  word.closest("dd").append(editor);
  editor.hidden = false;
  editor.dataset.index = word.dataset.word;
  editor.elements.value.value = word.textContent;
  editor.elements.value.focus();
  editor.elements.value.select();
}

function closeEditor() {
  const word = root.querySelector(".picked");
  root.querySelector(".editor").hidden = true;
  word?.classList.remove("picked");
  word?.focus();
}

// Following a link would load the page again, as Gradio sets a base address.
function showPassages(links) {
  root.querySelectorAll(".picked").forEach((node) => node.classList.remove("picked"));
  const targets = links.map((link) => root.querySelector(link.getAttribute("href")));
  targets.forEach((node) => node.classList.add("picked"));
  targets[0]?.focus();
}

function linksOf(claim) {
  const links = [];
  for (let node = claim.nextElementSibling; node?.matches("a.mark"); node = node.nextElementSibling) links.push(node);
  return links;
}

function upload(file) {
  const isTooLarge = file.size > +root.querySelector("[data-most]").dataset.most;
  root.querySelector(".problem").hidden = !isTooLarge;
  document.querySelector('[role="tab"][data-tab-id="data"]')?.click();
  if (isTooLarge) return;
  const reader = new FileReader();
  reader.onload = () => trigger("submit", { action: { name: file.name, content: reader.result.split(",")[1] ?? "" } });
  reader.readAsDataURL(file);
}

root.addEventListener("click", (event) => {
  const nearest = (selector) => event.target.closest(selector);
  if (nearest("[data-word]")) openEditor(nearest("[data-word]"));
  else if (nearest("button[data-action], button[data-event]")) send(nearest("button"));
  else if (nearest(".claim")) showPassages(linksOf(nearest(".claim")));
  else if (nearest("a.mark")) {
    event.preventDefault();
    showPassages([nearest("a.mark")]);
  }
});

root.addEventListener("submit", (event) => {
  event.preventDefault();
  send(event.target, { value: event.submitter?.value === "delete" ? "" : event.target.elements.value.value });
});

root.addEventListener("reset", closeEditor);

root.addEventListener("change", ({ target }) => {
  if (target.matches("select[data-event]")) send(target, { value: target.value });
  else if (target.type === "checkbox") send(target, { off: [...root.querySelectorAll(":not(:checked)[data-action=switch]")].map((box) => box.dataset.index) });
  else if (target.files?.length) {
    upload(target.files[0]);
    target.value = "";
  }
});

root.addEventListener("keydown", (event) => {
  const word = event.target.closest("[data-word]");
  const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (event.key === "Escape" && event.target.closest(".editor")) closeEditor();
  else if (word && (event.key === "Enter" || event.key === " ")) openEditor(word);
  else if (word && step) words()[words().indexOf(word) + step]?.focus();
  else return;
  event.preventDefault();
});

watch("value", draw);
draw();

if (root.querySelector(".heading")) {
  const hasFiles = (event) => event.dataTransfer.types.includes("Files");
  document.addEventListener("dragover", (event) => hasFiles(event) && event.preventDefault());
  document.addEventListener("drop", (event) => {
    if (!hasFiles(event)) return;
    event.preventDefault();
    upload(event.dataTransfer.files[0]);
  });
}
