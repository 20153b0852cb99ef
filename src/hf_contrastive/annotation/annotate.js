const element = (id) => document.getElementById(id);
const { key, column, tasks } = JSON.parse(element("tasks").textContent);
const say = (message) => (element("message").textContent = message);

let state = { name: "", at: 0, marks: tasks.map(() => []), done: tasks.map(() => false) };
try {
  state = JSON.parse(localStorage.getItem(key)) ?? state;
} catch {
  // `keep` tells the annotator.
}
const steps = []; // to undo
let words = [];
let stroke = null;

function keep() {
  try {
    localStorage.setItem(key, JSON.stringify(state));
  } catch {
    say("This browser keeps nothing after a reload, so save your work before you leave.");
  }
}

function remember() {
  steps.push({ at: state.at, marks: [...state.marks[state.at]], done: state.done[state.at] });
}

function paint() {
  const marked = new Set(state.marks[state.at]);
  words.forEach((word, index) => word.setAttribute("aria-pressed", marked.has(index)));
  const done = state.done.filter(Boolean).length;
  Object.assign(element("progress"), { max: tasks.length, value: done });
  element("count").textContent = `${done} of ${tasks.length} done`;
  element("place").textContent = `Text ${state.at + 1}${state.done[state.at] ? " · done" : ""}`;
  element("back").disabled = state.at === 0;
  element("undo").disabled = steps.length === 0;
  keep();
}

function show() {
  const task = tasks[state.at];
  words = [];
  const paragraphs = task.pieces.map((pieces) => {
    const paragraph = Object.assign(document.createElement("p"), { dir: "auto" });
    pieces.forEach((piece, index) => {
      if (index % 2 === 0) return paragraph.append(piece);
      const word = Object.assign(document.createElement("span"), { textContent: piece, tabIndex: words.length ? -1 : 0 });
      word.setAttribute("role", "button");
      words.push(paragraph.appendChild(word));
    });
    return paragraph;
  });
  element("question").textContent = task.question;
  element("text").replaceChildren(...paragraphs);
  paint();
}

// Marks or clears the words from `first` to `last`, on top of the marks `before`.
function mark(before, first, last, on) {
  const marked = new Set(before);
  for (let index = Math.min(first, last); index <= Math.max(first, last); index++) marked[on ? "add" : "delete"](index);
  state.marks[state.at] = [...marked];
  paint();
}

function focusOn(index) {
  words.forEach((word, other) => (word.tabIndex = other === index ? 0 : -1));
  words[index].focus({ preventScroll: stroke !== null });
}

function next() {
  remember();
  state.done[state.at] = true;
  const following = state.at + 1 < tasks.length ? state.at + 1 : state.done.indexOf(false);
  say(following < 0 ? "That was the last text. Save your work, and send the file." : "");
  if (following >= 0) state.at = following;
  element("help").open = false;
  show();
}

function undo() {
  const step = steps.pop();
  if (!step) return;
  [state.at, state.marks[step.at], state.done[step.at]] = [step.at, step.marks, step.done];
  show();
}

function save() {
  const annotator = state.name.trim();
  if (!annotator) {
    element("name").focus();
    return say("Enter your name first.");
  }
  // A text that has marks counts, also if "Done" was not pressed on it.
  const lines = tasks.flatMap(({ record }, at) => {
    const mask = record.words.map((_, index) => Number(state.marks[at].includes(index)));
    return state.done[at] || mask.includes(1) ? [`${JSON.stringify({ ...record, annotator, [column]: mask })}\n`] : [];
  });
  if (!lines.length) return say("There is nothing to save yet.");
  const href = URL.createObjectURL(new Blob(lines, { type: "application/octet-stream" }));
  const download = `${column}-${key.slice(0, 6)}-${annotator.replace(/[^\p{L}\p{N}]+/gu, "_")}.jsonl`;
  Object.assign(document.createElement("a"), { href, download }).click();
  say(`Saved ${lines.length} of ${tasks.length} texts as ${download}.`);
}

element("text").addEventListener("pointerdown", (event) => {
  const first = words.indexOf(event.target);
  if (first < 0 || event.button !== 0) return;
  remember();
  stroke = { before: state.marks[state.at], first, on: !state.marks[state.at].includes(first) };
  mark(stroke.before, first, first, stroke.on);
  focusOn(first);
});
document.addEventListener("pointermove", (event) => {
  const last = stroke ? words.indexOf(document.elementFromPoint(event.clientX, event.clientY)) : -1;
  if (last >= 0) mark(stroke.before, stroke.first, last, stroke.on);
});
document.addEventListener("pointerup", () => (stroke = null));
document.addEventListener("pointercancel", () => {
  // The finger was scrolling.
  if (stroke) state.marks[state.at] = steps.pop().marks;
  stroke = null;
  paint();
});

element("text").addEventListener("keydown", (event) => {
  const index = words.indexOf(event.target);
  const forward = getComputedStyle(event.target).direction === "rtl" ? -1 : 1;
  const move = { ArrowRight: forward, ArrowLeft: -forward, ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (move) {
    const to = Math.max(0, Math.min(words.length - 1, index + move));
    if (event.shiftKey) {
      remember();
      mark(state.marks[state.at], index, to, true);
    }
    focusOn(to);
  } else if (event.key === " ") {
    remember();
    mark(state.marks[state.at], index, index, !state.marks[state.at].includes(index));
  } else if (event.key === "Enter") {
    next();
    focusOn(0);
  } else {
    return;
  }
  event.preventDefault();
});
document.addEventListener("keydown", (event) => {
  if ((event.ctrlKey || event.metaKey) && event.key.toLowerCase() === "z" && event.target !== element("name")) {
    event.preventDefault();
    undo();
    focusOn(0);
  }
});

element("name").value = state.name;
element("name").addEventListener("input", (event) => {
  state.name = event.target.value;
  keep();
});
element("back").addEventListener("click", () => {
  state.at -= 1;
  show();
});
for (const action of [undo, next, save]) element(action.name).addEventListener("click", action);
show();
