const [search, prediction, contrast, count] = ["search", "prediction", "contrast", "count"].map((id) =>
  document.getElementById(id),
);
const cards = [...document.querySelectorAll("article")].map((card) => ({
  card,
  text: card.querySelector("dd, .texts").textContent.toLowerCase(),
}));

function update() {
  const query = search.value.trim().toLowerCase();
  let shown = 0;
  for (const { card, text } of cards) {
    const matches =
      text.includes(query) &&
      ["", card.dataset.prediction].includes(prediction.value) &&
      ["", card.dataset.contrast].includes(contrast.value);
    card.hidden = !matches;
    shown += matches;
  }
  count.textContent = `${shown} of ${cards.length} shown`;
}

document.querySelector("nav").addEventListener("input", update);
update();
