// A table that is too wide for its box becomes a list of cards, each value under its heading.

// A phone changes the window's height as it scrolls, and that must move nothing.
function whenItsWidthChanges(element, redraw) {
  let width = element.offsetWidth;
  new ResizeObserver(() => {
    if (width === element.offsetWidth) return;
    width = element.offsetWidth;
    requestAnimationFrame(redraw);
  }).observe(element);
}

function stackIfTooWide(box) {
  const table = box.firstElementChild;
  const [headings, ...lines] = table.rows;
  for (const line of lines) {
    for (const cell of line.cells) cell.dataset.heading = headings.cells[cell.cellIndex]?.firstChild?.textContent ?? "";
  }
  for (const cell of lines[0]?.querySelectorAll(".prose") ?? []) headings.cells[cell.cellIndex].classList.add("prose");
  const restack = () => {
    table.classList.remove("stacked");
    table.classList.toggle("stacked", table.offsetWidth > box.clientWidth);
  };
  restack();
  whenItsWidthChanges(box, restack);
}
