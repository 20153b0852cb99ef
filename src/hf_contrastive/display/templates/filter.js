// The search and the filters of a page with several texts. It follows search.js.

const MARKED_AT_ONCE = 50; // cards; the matches in the others are marked as they come into view

const [bar, search, count] = ["nav", "#search", "#count"].map((selector) => document.querySelector(selector));
const menus = [...bar.querySelectorAll("select")];
const cards = new Map(
  [...document.querySelectorAll("article")].map((card) => {
    const passages = [...card.querySelectorAll("dd, .texts p, .answer p")];
    const texts = new Set(passages.map((passage) => passage.textContent));
    return [card, { passages, text: fold([...texts].join("\0")), markedWith: null }];
  }),
);
let pattern = null;

function mark(card) {
  const entry = cards.get(card);
  if (String(entry.markedWith) === String(pattern)) return;
  for (const passage of entry.passages) {
    if (entry.markedWith) clearMarks(passage);
    if (pattern) markMatches(passage, pattern);
  }
  entry.markedWith = pattern;
  for (const folded of card.querySelectorAll(".texts details:has(mark)")) folded.open = true;
}

const watcher = new IntersectionObserver(
  (changes) => changes.forEach((change) => change.isIntersecting && mark(change.target)),
  { rootMargin: "100%" },
);

// Whole words, or if no text has those, the beginnings of words. A number also finds the row that has it.
function find(query) {
  const row = /^(?:row|#)?\s*(\d+)$/.exec(query)?.[1];
  const matching = (wanted) => {
    const isMatch = ([card, { text }]) => (row && card.dataset.row === row) || text.search(wanted) >= 0;
    return { wanted, matches: [...cards].filter(isMatch).map(([card]) => card) };
  };
  const whole = matching(patternOf(query, true));
  return whole.matches.length ? whole : matching(patternOf(query, false));
}

function update() {
  const query = fold(search.value).trim();
  const { wanted, matches } = query ? find(query) : { wanted: null, matches: [...cards.keys()] };
  const isChosen = (card) => menus.every((menu) => ["", card.dataset[menu.id]].includes(menu.value));
  const shown = new Set(matches.filter(isChosen));
  pattern = wanted;
  watcher.disconnect();
  for (const card of cards.keys()) card.hidden = !shown.has(card);
  [...shown].forEach((card, place) => (place < MARKED_AT_ONCE ? mark(card) : watcher.observe(card)));
  count.textContent = `${shown.size} of ${cards.size} shown`;
}

bar.addEventListener("input", update);
// After Back, a browser fills in the fields again without an event, and some do so only after `pageshow`.
window.addEventListener("pageshow", () => setTimeout(update));
// So that what gets the focus is not left under the bar.
new ResizeObserver(() => {
  document.documentElement.style.scrollPaddingTop = `${bar.offsetHeight + 8}px`;
}).observe(bar);
update();
