// Annotators' work on one page's texts, as the browser keeps it.
//
// Each name has an entry for each text, and an entry is read afresh before it is changed. So neither another person
// nor another tab can overwrite more than the text that they are working on.

const [OPEN, DONE, SKIPPED] = ["open", "done", "skipped"];

// JSON values in `localStorage` or `sessionStorage`. What the browser refuses to keep is held until the page closes.
class Store {
  refused = new Map();

  constructor(area) {
    this.area = area;
  }

  get(key) {
    if (this.refused.has(key)) return this.refused.get(key);
    try {
      return JSON.parse(window[this.area].getItem(key));
    } catch {
      return null;
    }
  }

  // `null` removes the value.
  set(key, value) {
    try {
      if (value === null) window[this.area].removeItem(key);
      else window[this.area].setItem(key, JSON.stringify(value));
      this.refused.delete(key);
    } catch {
      this.refused.set(key, value);
    }
  }
}

const [browserStore, tabStore] = [new Store("localStorage"), new Store("sessionStorage")];
const isTouched = ({ marks, state }) => marks.length > 0 || state !== OPEN;

// The work of one name. As in the files' reader, "Ann" and "ann " are one person. The empty name holds the work that
// was done before a name was typed.
class Work {
  constructor(page, size, name) {
    Object.assign(this, { page, size, name: name.trim() });
    this.id = this.name.normalize("NFKC").toLowerCase();
  }

  // The work of whoever last used this tab, or else this browser.
  static resume(page, size) {
    Work.importSingleEntry(page, size);
    return new Work(page, size, tabStore.get(`${page}/name`) ?? browserStore.get(`${page}/name`) ?? "");
  }

  // Pages of release 2 keep one entry for all texts, with the last name that was typed. The work in it becomes that
  // name's. The entry stays, as such a page may still be in use, and what changes in it later is imported too.
  static importSingleEntry(page, size) {
    const [entry, imported] = [browserStore.get(page), browserStore.get(`${page}/imported`)];
    if (!entry || JSON.stringify(entry) === JSON.stringify(imported)) return;
    const work = new Work(page, size, entry.name);
    const textOf = (from, index) => ({ marks: from?.marks[index] ?? [], state: from?.done[index] ? DONE : OPEN });
    for (let index = 0; index < size; index++) {
      const text = textOf(entry, index);
      if (JSON.stringify(text) !== JSON.stringify(textOf(imported, index))) work.setText(index, text);
    }
    work.position = entry.at;
    work.rememberName();
    // Work that was refused is imported again after a reload.
    if (!browserStore.refused.size) browserStore.set(`${page}/imported`, entry);
  }

  key(part) {
    return `${this.page}/${JSON.stringify(this.id)}/${part}`;
  }

  rememberName() {
    for (const store of [browserStore, tabStore]) store.set(`${this.page}/name`, this.name);
  }

  // The numbers of a text's marked words, and its state.
  text(index) {
    return browserStore.get(this.key(index)) ?? { marks: [], state: OPEN };
  }

  texts() {
    return Array.from({ length: this.size }, (_, index) => this.text(index));
  }

  setText(index, text) {
    const marks = [...text.marks].sort((a, b) => a - b);
    browserStore.set(this.key(index), isTouched(text) ? { marks, state: text.state } : null);
  }

  get isEmpty() {
    return !this.texts().some(isTouched);
  }

  // The text to go on with.
  get position() {
    return browserStore.get(this.key("position")) ?? 0;
  }

  set position(index) {
    browserStore.set(this.key("position"), index);
  }

  // The name and the content of the last file that was saved, or `null`.
  get lastSave() {
    return browserStore.get(this.key("saved"));
  }

  set lastSave(save) {
    browserStore.set(this.key("saved"), save);
  }

  // Moves another name's work here, and returns how many texts stay there, as this name has worked on them too.
  takeOver(other) {
    let left = 0;
    other.texts().forEach((text, index) => {
      if (!isTouched(text)) return;
      if (isTouched(this.text(index))) return left++;
      this.setText(index, text);
      if (!browserStore.refused.has(this.key(index))) other.setText(index, { marks: [], state: OPEN });
    });
    [this.position, other.position] = [other.position, null];
    return left;
  }
}
