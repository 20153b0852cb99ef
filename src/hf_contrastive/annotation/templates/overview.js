// The list of all texts, with the state of each. It is one stop for Tab, and the arrow keys move within it.

const OPENING = 80; // characters of each text

class Overview {
  constructor(element, tasks, jumpTo) {
    this.element = element;
    this.rows = tasks.map(({ pieces }, index) => {
      const row = document.createElement("button");
      const [number, state, opening] = ["b", "small", "bdi"].map((tag) => document.createElement(tag));
      number.textContent = index + 1;
      opening.textContent = pieces[0].slice(0, 2 * OPENING).join("").slice(0, OPENING);
      row.append(number, " ", state, " ", opening);
      row.addEventListener("click", () => jumpTo(index));
      return element.appendChild(row);
    });
    element.addEventListener("keydown", (event) => {
      const index = this.rows.indexOf(event.target);
      const to = { ArrowDown: index + 1, ArrowUp: index - 1, Home: 0, End: this.rows.length - 1 }[event.key];
      if (to === undefined) return;
      event.preventDefault();
      this.rows[to]?.focus();
    });
  }

  paint(texts, current) {
    texts.forEach(({ marks, state }, index) => {
      const row = this.rows[index];
      const shown = state !== OPEN ? state : marks.length ? "begun" : "to do";
      const words = state === DONE ? `done, ${marks.length} marked` : shown;
      if (row.children[1].textContent !== words) [row.children[1].textContent, row.dataset.state] = [words, shown];
      row.tabIndex = index === current ? 0 : -1;
      row.setAttribute("aria-current", index === current);
    });
  }
}
