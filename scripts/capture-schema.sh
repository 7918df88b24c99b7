#!/usr/bin/env bash
# Boots an Apiary release in a scratch folder, and records the schema that it creates.
#   scripts/capture-schema.sh /path/to/apiary 0.18 [FOLDER]    writes FOLDER/apiary-0.18.yaml; default testdata/schema
# ROWTIDE names a rowtide binary; without it, one is built.
set -euo pipefail
fail() {
  echo "error: $1" >&2
  exit "${2:-1}"
}
(($# >= 2)) || fail "usage: $0 /path/to/apiary VERSION [FOLDER]" 2
[[ -f $1 && -x $1 ]] || fail "$1 is not a program. Give the path of an Apiary binary" 2
[[ $2 =~ ^[0-9A-Za-z][0-9A-Za-z.+-]*$ ]] || fail "$2 is not a version, such as 0.18" 2
root=$(realpath "$(dirname "$0")/..")
apiary=$(realpath "$1")
record=$(realpath -m "${3:-$root/testdata/schema}/apiary-$2.yaml")
[[ -v ROWTIDE ]] || "$root/scripts/build"
rowtide=$(realpath "${ROWTIDE:-$root/build/release/rowtide}")

scratch=$(mktemp -d)
trap 'kill $(jobs -p) 2>/dev/null || true; wait; rm -rf "$scratch"' EXIT
cd "$scratch"
# Its own home, so that it finds none of the user's settings or data.
HOME=$scratch "$apiary" init </dev/null >log 2>&1 || fail "apiary init failed: $(tail -5 log)"
HOME=$scratch "$apiary" run </dev/null >log 2>&1 &
daemon=$!

# The migrations are over when the schema has stood still for two seconds.
last='' still=0
for _ in {1..300}; do
  sleep 0.2
  kill -0 "$daemon" 2>/dev/null || fail "apiary run ended early: $(tail -5 log)"
  schema=$("$rowtide" catalog capture .apiary/apiary.db 2>/dev/null) || continue
  if [[ $schema == "$last" ]]; then still=$((still + 1)); else still=0; fi
  last=$schema
  if ((still == 10)); then
    mkdir -p "$(dirname "$record")"
    printf '%s\n' "$schema" >"$record"
    echo "Wrote $record. Now run: rowtide catalog check"
    exit
  fi
done
fail "no settled .apiary/apiary.db after a minute: $(tail -5 log)"
