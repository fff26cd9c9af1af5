// The page's rows, as row_data.py writes them. A row of a table has one for each criterion.

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const rows = data.rows.map((row) => Object.assign({ key: row.id }, ...row.with.map((place) => data.shared[place]), row));

const isWrong = (row) => Boolean(row.gold && row.answer) && !(row.split ?? [row.gold]).includes(row.answer);
const overruledTheVote = (row) => Boolean(row.vote && row.answer) && !row.vote[0].includes(row.answer);
const wasOverturned = (row) => Boolean(row.earlier) && row.earlier[0][0] !== row.answer;
const answerTheSame = (one, other) => one.prompt === other.prompt && one.criterion === other.criterion;

// What a link says of a row.
const placeOf = (row) => ({ row: row.key, ...(row.criterion && { on: row.criterion }) });

function nameOf(row) {
  const parts = [row.id, !row.id.includes(row.system) && row.system, row.seed && `seed ${row.seed}`, row.criterion];
  return parts.filter(Boolean).map((part, index) => [index && " · ", named(part)]);
}

function options(select, entries) {
  select.replaceChildren(...entries.map(([value, name]) => new Option(name, value)));
}
