// The page's address is a section, and then the row and the two systems that are shown: #rows?row=q7&sort=unsure

function addressParts() {
  const [, section, query] = /^#?([^?]*)(?:\?(.*))?$/s.exec(location.hash);
  return { section, query };
}

// Keep the address true, so that it can be sent to others.
function remember() {
  const state = { ...(list && browserState()), ...(data.pairs && pairState()) };
  const query = new URLSearchParams(Object.entries(state).filter(([, value]) => value));
  const { section } = addressParts();
  const acted = document.activeElement?.closest("main > section")?.id;
  try {
    history.replaceState(null, "", `#${acted ?? (section || "answer")}?${query}`);
  } catch {
    // A sandboxed frame has no history, and Safari limits how often it may change.
  }
}

function goTo(section, query) {
  if (query !== undefined) {
    const state = new URLSearchParams(query);
    if (list) restoreBrowser(state);
    if (data.pairs) restorePair(state);
  }
  const target = byId(section) ?? (query && byId("rows"));
  if (!target) return;
  if (target.matches("section")) target.firstElementChild.open = true;
  target.scrollIntoView();
  target.querySelector("summary")?.focus({ preventScroll: true });
}

// Links are followed here, since in a notebook's frame they would lead to the notebook.
document.addEventListener("click", (event) => {
  const link = event.target.closest('a[href^="#"]');
  if (!link || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  const [section, query] = link.getAttribute("href").slice(1).split("?");
  try {
    history.pushState(null, "", link.getAttribute("href"));
  } catch {
    // As above.
  }
  goTo(section, query);
  if (query === undefined) remember();
});

function followTheAddress() {
  const { section, query } = addressParts();
  goTo(section, query ?? "");
}

document.querySelectorAll(".scroll").forEach(stackIfTooWide);
if (list) startBrowser();
if (data.pairs) startPair();
addEventListener("hashchange", followTheAddress);
followTheAddress();
