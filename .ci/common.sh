# What .ci/run and .ci/full share. They source this file from the root of the clone.

# Modules are compiled as they are first imported. Without that cache, each test's subprocess takes seconds longer.
unset PYTHONDONTWRITEBYTECODE
# The tests run in two processes, whose threads would only compete.
export OMP_NUM_THREADS=1

# Run a command, and say how long it took.
step() {
  local start=$SECONDS
  echo "== $*"
  "$@"
  echo "== $((SECONDS - start)) s, $SECONDS s in all"
}

# Install the package into .venv, with these extras.
install_with() {
  python3 -m venv .venv
  # Pinned, so that a new release can't break an unrelated change.
  .venv/bin/pip install -q --no-compile uv 'torch==2.13.0'
  .venv/bin/uv pip install -q --python .venv/bin/python -e ".[$1]"
}

# Contents are compared with the start, and not with HEAD, so that work which is not yet committed can be tested.
checksums() {
  git ls-files -z | while IFS= read -r -d '' file; do
    if [ -f "$file" ]; then printf '%s\0' "$file"; fi
  done | xargs -0 cksum
}
if ! git ls-files >/dev/null; then
  echo "warning: this is not a clone, so a test that changes a tracked file will go unnoticed" >&2
  checksums() { :; }
fi
checksums_at_start=$(checksums)

finish() {
  local status=$? job now changed
  for job in $(jobs -p); do kill "$job" 2>/dev/null || true; done
  now=$(checksums)
  if ! changed=$(diff <(echo "$checksums_at_start") <(echo "$now")); then
    echo "error: these tracked files changed during the run:" >&2
    sed -n 's/^[<>] [0-9]* [0-9]* /  /p' <<<"$changed" | sort -u >&2
    status=1
  fi
  exit "$status"
}
trap finish EXIT
