// A table that is too wide for the window becomes a list of cards, each value under its heading.

const tables = [...document.querySelectorAll(".scroll > table")];

for (const table of tables) {
  const [headings, ...lines] = table.rows;
  for (const line of lines) {
    for (const cell of line.cells) cell.dataset.heading = headings.cells[cell.cellIndex]?.textContent ?? "";
  }
}

function stackWideTables() {
  for (const table of tables) table.classList.remove("stacked");
  const tooWide = tables.filter((table) => table.offsetWidth > table.parentElement.clientWidth);
  for (const table of tooWide) table.classList.add("stacked");
}

addEventListener("resize", stackWideTables);
stackWideTables();
