// Finding words in a card as a reader types them, and marking them there.

// A text as it is compared: whatever its case, its accents, and the shape of its apostrophes, quotes and hyphens.
// Each character is folded by itself, so a place in the result can be traced back.
function fold(text) {
  return text
    .normalize("NFKD")
    .toLowerCase()
    .replace(/[\u0300-\u036f\u00ad]/g, "")
    .replace(/[\u2018\u2019\u02bc]/g, "'")
    .replace(/[\u201c-\u201e]/g, '"')
    .replace(/[\u2010-\u2013]/g, "-")
    .replaceAll("ς", "σ")
    .replaceAll("ß", "ss");
}

// A letter of a script that puts spaces between its words. In the others, a word may begin anywhere.
const UNSPACED = ["Han", "Hiragana", "Katakana", "Thai", "Lao", "Khmer", "Myanmar"].map((name) => `\\p{scx=${name}}`);
const LETTER = `(?![${UNSPACED.join("")}])[\\p{L}\\p{N}\\p{M}]`;

// Matches the query from the start of a word, and if `isWhole`, up to the end of one.
function patternOf(query, isWhole) {
  const body = query
    .replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&")
    .replace(/(?<=[\p{L}\p{N}])\s*(?=n't|')/gu, "\\s*") // tokenized corpora write "it 's" and "do n't"
    .replace(/\s+/g, "\\s+");
  const before = new RegExp(`^${LETTER}`, "u").test(query) ? `(?<!${LETTER})` : "";
  const after = isWhole && new RegExp(`${LETTER}$`, "u").test(query) ? `(?!${LETTER})` : "";
  return new RegExp(before + body + after, "gu");
}

// Wraps each match in a `mark`. A match may run over several of the passage's elements.
function markMatches(passage, pattern) {
  const walker = document.createTreeWalker(passage, NodeFilter.SHOW_TEXT);
  const nodes = [];
  while (walker.nextNode()) nodes.push(walker.currentNode);
  const folded = nodes.map((node) => fold(node.data));
  const whole = folded.join("");
  const isMatched = new Uint8Array(whole.length);
  for (const match of whole.matchAll(pattern)) isMatched.fill(1, match.index, match.index + match[0].length);
  let start = 0;
  nodes.forEach((node, index) => {
    const flags = isMatched.subarray(start, (start += folded[index].length));
    if (flags.includes(1)) node.replaceWith(...runsOf(node.data, flags));
  });
}

// The text as strings and `mark` elements. `flags` has a 1 for each matched place of the folded text.
function runsOf(text, flags) {
  const runs = [];
  let place = 0;
  for (const character of text) {
    const size = fold(character).length;
    const isMarked = size ? flags[place] === 1 : runs.at(-1)?.isMarked;
    place += size;
    if (runs.length && runs.at(-1).isMarked === isMarked) runs.at(-1).text += character;
    else runs.push({ isMarked, text: character });
  }
  const marked = (textContent) => Object.assign(document.createElement("mark"), { textContent });
  return runs.map((run) => (run.isMarked ? marked(run.text) : run.text));
}

function clearMarks(passage) {
  for (const mark of passage.querySelectorAll("mark")) mark.replaceWith(mark.textContent);
  passage.normalize();
}
