// One text's words, and marking them by mouse, finger or keyboard.

const SHORT_WORD = 2; // characters, up to which a word gets more room for a finger

class Marking {
  words = [];
  stroke = null; // while a pointer is down

  // `host` has `marks()`, `setMarks(marks)`, `beginEdit()` and `cancelEdit()`.
  constructor(element, host) {
    Object.assign(this, { element, host });
    element.addEventListener("pointerdown", (event) => this.beginStroke(event));
    element.addEventListener("keydown", (event) => this.pressKey(event));
    document.addEventListener("pointermove", (event) => this.extendStroke(event));
    document.addEventListener("pointerup", () => (this.stroke = null));
    document.addEventListener("pointercancel", () => {
      if (this.stroke) host.cancelEdit(); // the finger was scrolling
      this.stroke = null;
    });
  }

  // Each paragraph lists what lies between the words and the words in turn.
  show(paragraphs) {
    [this.words, this.stroke] = [[], null];
    this.element.replaceChildren(...paragraphs.map((pieces) => this.paragraph(pieces)));
  }

  paragraph(pieces) {
    const paragraph = Object.assign(document.createElement("p"), { dir: "auto" });
    pieces.forEach((piece, index) => {
      if (index % 2 === 0) return paragraph.append(piece);
      const word = Object.assign(document.createElement("span"), { textContent: piece });
      word.tabIndex = this.words.length ? -1 : 0;
      word.setAttribute("role", "button");
      word.classList.toggle("short", piece.length <= SHORT_WORD);
      this.words.push(paragraph.appendChild(word));
    });
    return paragraph;
  }

  paint(marks) {
    const marked = new Set(marks);
    this.words.forEach((word, index) => {
      const pressed = String(marked.has(index));
      if (word.getAttribute("aria-pressed") !== pressed) word.setAttribute("aria-pressed", pressed);
    });
  }

  focusOn(index, options) {
    this.element.querySelector('[tabindex="0"]')?.setAttribute("tabindex", -1);
    this.words[index]?.setAttribute("tabindex", 0);
    this.words[index]?.focus(options);
  }

  // On the word that last had the focus, or the first of a new text.
  regainFocus() {
    this.element.querySelector('[tabindex="0"]')?.focus({ preventScroll: true });
  }

  // Marks or clears the words from `first` to `last`, on top of the marks `before`.
  mark(before, first, last, on) {
    const marked = new Set(before);
    for (let index = Math.min(first, last); index <= Math.max(first, last); index++) {
      marked[on ? "add" : "delete"](index);
    }
    this.host.setMarks([...marked]);
  }

  beginStroke(event) {
    const first = this.words.indexOf(event.target);
    if (first < 0 || event.button !== 0) return;
    this.host.beginEdit();
    const before = this.host.marks();
    this.stroke = { before, first, last: first, on: !before.includes(first) };
    this.mark(before, first, first, this.stroke.on);
    this.focusOn(first, { preventScroll: true });
  }

  extendStroke(event) {
    const last = this.stroke ? this.words.indexOf(document.elementFromPoint(event.clientX, event.clientY)) : -1;
    if (last < 0 || last === this.stroke.last) return;
    this.stroke.last = last;
    this.mark(this.stroke.before, this.stroke.first, last, this.stroke.on);
  }

  pressKey(event) {
    const index = this.words.indexOf(event.target);
    const forward = getComputedStyle(event.target).direction === "rtl" ? -1 : 1;
    const move = { ArrowRight: forward, ArrowLeft: -forward, ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (!move && event.key !== " ") return;
    event.preventDefault();
    if (move) {
      const to = Math.max(0, Math.min(this.words.length - 1, index + move));
      if (event.shiftKey) {
        this.host.beginEdit();
        this.mark(this.host.marks(), index, to, true);
      }
      this.focusOn(to);
    } else if (!event.repeat) {
      this.host.beginEdit();
      this.mark(this.host.marks(), index, index, !this.host.marks().includes(index));
    }
  }
}
