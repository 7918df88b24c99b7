# shellcheck shell=bash
# What the scripts share. Sourcing it moves to the project's root.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

# Installs those of the named Debian packages that are missing.
need() {
  local package missing=() as_root=()
  for package in "$@"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  ((EUID == 0)) || as_root=(sudo)
  echo "Installing ${missing[*]}" >&2
  "${as_root[@]}" apt-get update -qq >&2
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >&2
}

# Installs the named conda-forge package into build/tools/NAME, for a program that Debian has only in too old a version.
need_conda() {
  local prefix=$PWD/build/tools/${1%%[=<>]*}
  [[ ! -d $prefix/conda-meta ]] || return 0
  command -v micromamba >/dev/null || fail "micromamba is required to install $1 from conda-forge. Install it first"
  echo "Installing $1" >&2
  micromamba create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge "$1" >&2
}

fail() {
  echo "$0: $1" >&2
  exit 1
}

# GCC 16 and CMake 4.4 are newer than Debian 12's, so the user provides them. cmake/toolchain.cmake checks the compiler.
need_build_tools() {
  # An older CMake would only report that it cannot read CMakePresets.json.
  local cmake_version
  cmake_version=$(cmake --version 2>/dev/null | sed -n 's/^cmake version //p') || true
  printf '4.4\n%s\n' "$cmake_version" | sort --version-sort --check=quiet ||
    fail "CMake 4.4 or later is required, and PATH has ${cmake_version:-none}"
  need ninja-build pkg-config libpq-dev libsqlite3-dev libyaml-cpp-dev libcli11-dev libfmt-dev \
    libsimdjson-dev nlohmann-json3-dev libxxhash-dev libcpp-httplib-dev libnats-dev librdkafka-dev
}

need_test_tools() {
  need_build_tools
  need postgresql sqlite3 openssl libgtest-dev libgmock-dev nats-server kcat jq pgbouncer locales
  # Applications write files with a newer SQLite than Debian's.
  need_conda 'sqlite>=3.50'
}

# configure PRESET
configure() {
  cmake --preset "$1" --log-level WARNING -Werror=author -Werror=deprecated >/dev/null
}

# build PRESET [TARGET...]
build() {
  configure "$1"
  cmake --build "build/$1" --parallel "$(nproc)" --target "${@:2}" >&2
}

# Starts a PostgreSQL in a new scratch folder, sets `scratch` and `url`, and removes both on exit.
start_private_server() {
  scratch=$(mktemp -d -t rowtide-XXXXXX)
  chmod 711 "$scratch"
  trap clean_up EXIT
  scripts/postgres start "$scratch/pg" "$@"
  # shellcheck disable=SC2034  # for the caller
  url="postgresql://postgres@/postgres?host=$scratch/pg"
}

start_test_server() {
  start_private_server fsync=off timezone=Asia/Kathmandu logical_decoding_work_mem=64kB
  export ROWTIDE_TEST_SERVER=$scratch/pg
}

# run_tests [CTEST_OPTION...]
run_tests() {
  # The tests spend most of their time waiting for one another's processes.
  ctest --test-dir build/release --parallel "$(($(nproc) * 2))" --output-on-failure --no-tests=error "$@"
}

clean_up() {
  local job
  for job in $(jobs -p); do kill "$job" 2>/dev/null || true; done
  wait
  scripts/postgres stop "$scratch/pg" || true
  rm -rf "$scratch"
}
