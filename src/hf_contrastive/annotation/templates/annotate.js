// The page: whose work is shown, going from text to text, and saving. It follows work.js, marking.js and overview.js.

const DOUBLE_TAP = 500; // milliseconds, within which a second tap is part of the first

const element = (id) => document.getElementById(id);
const { key, column, tasks } = JSON.parse(element("tasks").textContent);

let work = Work.resume(key, tasks.length);
let at = work.position;
let settledWork = work; // differs from `work` while a name is being typed
let formerWork = null; // of the name before this one, which may have been a misspelling
let edits = []; // to undo
let notice = "";
let pause = null; // a timer, while the second half of a double tap may come

const marking = new Marking(element("text"), {
  marks: () => work.text(at).marks,
  setMarks(marks) {
    work.setText(at, { marks, state: work.text(at).state === DONE ? DONE : OPEN });
    paint();
  },
  beginEdit,
  cancelEdit() {
    work.setText(at, edits.pop()?.text ?? work.text(at));
    paint();
  },
});
const overview = new Overview(element("texts"), tasks, (index) => {
  element("overview").open = false;
  goTo(index);
  marking.focusOn(0, { preventScroll: true });
});

// ---- Showing

// What a saved file holds, as pairs of a text's number and its marks. A text that has marks counts, also if "Done" was
// not pressed on it.
function answers(texts) {
  const counts = ({ marks, state }) => state === DONE || (state === OPEN && marks.length > 0);
  return texts.flatMap((text, index) => (counts(text) ? [[index, text.marks]] : []));
}

function isUnsaved(texts) {
  return JSON.stringify(answers(texts)) !== JSON.stringify(work.lastSave?.answers ?? []);
}

function saveStatus(texts) {
  const { lastSave } = work;
  if (!isUnsaved(texts)) {
    return lastSave ? `Saved ${lastSave.answers.length} of ${tasks.length} texts as ${lastSave.file}.` : "";
  }
  const warning = " This browser keeps nothing after a reload, so save your work before you leave.";
  return `You have unsaved work.${browserStore.refused.size ? warning : ""}`;
}

// A screen reader repeats a status whenever it is set.
function display(id, text) {
  if (element(id).textContent !== text) element(id).textContent = text;
}

function paint() {
  const texts = work.texts();
  const [done, skipped] = [DONE, SKIPPED].map((state) => texts.filter((text) => text.state === state).length);
  marking.paint(texts[at].marks);
  if (element("overview").open) overview.paint(texts, at);
  Object.assign(element("progress"), { max: tasks.length, value: done + skipped });
  display("count", `${done} of ${tasks.length} done${skipped ? `, ${skipped} skipped` : ""}`);
  display("place", `Text ${at + 1}${texts[at].state === OPEN ? "" : ` · ${texts[at].state}`}`);
  display("message", `${notice} ${saveStatus(texts)}`.trim());
  element("back").disabled = at === 0;
  element("undo").disabled = edits.length === 0;
  element("rename").hidden = !formerWork || texts.some(isTouched);
}

function say(message) {
  notice = message;
  paint();
}

function show(message = "") {
  element("question").textContent = tasks[at].question;
  marking.show(tasks[at].pieces);
  say(message);
}

function goTo(index, message) {
  const hadFocus = element("text").contains(document.activeElement);
  work.position = at = index;
  show(message);
  const card = element("text").closest("article");
  const { top, bottom } = card.getBoundingClientRect();
  if (top < 0 || bottom > element("controls").getBoundingClientRect().top) card.scrollIntoView();
  if (hadFocus) marking.focusOn(0, { preventScroll: true });
}

// ---- Going on

function beginEdit() {
  settleName();
  setPaused(false);
  notice = "";
  edits.push({ at, text: work.text(at) });
}

function undo() {
  const edit = edits.pop();
  if (!edit) return;
  work.setText(edit.at, edit.text);
  if (edit.at === at) say("");
  else goTo(edit.at);
}

function finish(state) {
  beginEdit();
  work.setText(at, { ...work.text(at), state });
  element("help").open = false;
  const following = at + 1 < tasks.length ? at + 1 : work.texts().findIndex((text) => text.state === OPEN);
  if (following >= 0) goTo(following);
  else say("That was the last text. Save your work, and send the file.");
}

function setPaused(isPaused) {
  clearTimeout(pause);
  pause = isPaused ? setTimeout(() => setPaused(false), DOUBLE_TAP) : null;
  for (const id of ["next", "skip", "move"]) element(id).setAttribute("aria-disabled", isPaused);
}

function save() {
  settleName();
  if (!work.name) {
    element("name").focus();
    return say("Enter your name first.");
  }
  const [saved, savedAt] = [answers(work.texts()), new Date().toISOString()];
  if (!saved.length) return say("There is nothing to save yet.");
  const lines = saved.map(([index, marks]) => {
    const mask = tasks[index].record.words.map(() => 0);
    for (const word of marks) mask[word] = 1;
    return `${JSON.stringify({ ...tasks[index].record, annotator: work.name, [column]: mask, saved_at: savedAt })}\n`;
  });
  const href = URL.createObjectURL(new Blob(lines, { type: "application/octet-stream" }));
  const file = `${column}-${key.slice(0, 6)}-${work.name.replace(/[^\p{L}\p{N}]+/gu, "_")}.jsonl`;
  Object.assign(document.createElement("a"), { href, download: file }).click();
  const kept = new Set(saved.map(([index]) => index));
  const hasWithdrawn = work.lastSave?.answers.some(([index]) => !kept.has(index));
  work.lastSave = { file, answers: saved };
  say(hasWithdrawn ? "Your earlier file holds a text that you have since taken back, so send only this one." : "");
}

// ---- Whose work it is

const workOfTypedName = () => new Work(key, tasks.length, element("name").value);

function switchTo(other, message) {
  const isSamePerson = other.id === work.id;
  work = other;
  if (isSamePerson) return;
  [at, edits] = [work.position, []];
  show(message);
}

// The page follows the name as it is typed. Work without a name stays in view, until the name is whole and takes it.
function typeName() {
  if (!settledWork.name && !settledWork.isEmpty) return;
  const typed = workOfTypedName();
  formerWork = typed.name && typed.id !== settledWork.id && !settledWork.isEmpty ? settledWork : null;
  element("rename").textContent = `I am “${settledWork.name}”: move that work to this name`;
  switchTo(typed);
  work.rememberName();
}

function settleName() {
  const typed = workOfTypedName();
  if (typed.name && !work.name) takeOver(work, typed);
  settledWork = work;
}

function takeOver(from, to) {
  const left = to.takeOver(from);
  const message = `${to.name} had already worked on ${left} of these texts. Clear the name to see the other marks.`;
  [work, formerWork] = [to, null];
  work.rememberName();
  if (left) edits = [];
  say(left ? message : "");
}

// ---- Events

element("name").value = work.name;
element("name").addEventListener("input", typeName);
element("name").addEventListener("change", settleName);
element("rename").addEventListener("click", (event) => {
  const [from, to] = [formerWork.name, work.name];
  element("consequence").textContent =
    `Are “${from}” and “${to}” both you? All the work of “${from}” will then count as that of “${to}”, ` +
    `and “${from}” will have none left in this browser.`;
  element("confirmation").showModal();
  setPaused(event.detail > 0);
});
element("keep").addEventListener("click", () => {
  element("confirmation").close();
  marking.regainFocus();
});
element("move").addEventListener("click", (event) => {
  if (event.detail > 0 && pause !== null) return;
  element("confirmation").close();
  const file = formerWork.lastSave?.file;
  takeOver(formerWork, work);
  goTo(work.position, file ? `${file} has the other name, so do not send that file.` : "");
  marking.focusOn(0, { preventScroll: true });
});
element("back").addEventListener("click", () => goTo(at - 1));
element("undo").addEventListener("click", undo);
element("save").addEventListener("click", save);
element("overview").addEventListener("toggle", paint);
for (const [id, state] of Object.entries({ next: DONE, skip: SKIPPED })) {
  element(id).addEventListener("click", (event) => {
    const isByPointer = event.detail > 0;
    if (isByPointer && pause !== null) return;
    finish(state);
    setPaused(isByPointer);
  });
}
// After a click the keys belong to the words, or Space would press the button again. Who came to a button by keyboard
// stays on it, for as long as it can be pressed.
for (const button of ["back", "undo", "next", "skip"].map(element)) {
  button.addEventListener("click", (event) => {
    if (event.detail > 0 || button.disabled) marking.regainFocus();
  });
}

document.addEventListener("keydown", (event) => {
  const isInText = element("text").contains(event.target);
  const [letter, isCommand] = [event.key?.toLowerCase(), event.ctrlKey || event.metaKey];
  if (event.key === "Enter" && event.repeat) {
    // A held key would finish texts that nobody has seen.
  } else if (event.key === "Enter" && event.target === element("name") && !event.isComposing) {
    marking.focusOn(0);
  } else if (event.key === "Enter" && isInText) {
    finish(DONE);
  } else if (letter === "s" && isInText && !isCommand && !event.altKey) {
    if (!event.repeat) finish(SKIPPED);
  } else if (letter === "z" && isCommand && event.target !== element("name")) {
    undo();
    if (!isInText) marking.focusOn(0);
  } else {
    return;
  }
  event.preventDefault();
});

window.addEventListener("storage", (event) => {
  edits = edits.filter((edit) => work.key(edit.at) !== event.key); // undoing would take back the other tab's work
  paint();
});
window.addEventListener("pagehide", settleName);
window.addEventListener("beforeunload", (event) => {
  if (browserStore.refused.size && isUnsaved(work.texts())) event.preventDefault();
});
// So that a word which gets the focus is not left under the buttons.
new ResizeObserver(() => {
  document.documentElement.style.scrollPaddingBottom = `${element("controls").offsetHeight}px`;
}).observe(element("controls"));
element("help").open = work.isEmpty;
show();
