# shellcheck shell=bash
# Paths and helpers shared by the set-up scripts. Source this file; do not run it.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
# Downloads and third-party builds live outside the checkout, so that every checkout shares them.
store=${XDG_CACHE_HOME:-$HOME/.cache}/hexlift-dev
python=$root/build/venv/bin/python
export ORT_DISABLE_TELEMETRY=1
mkdir -p "$store" "$root/build"

say() { printf '==> %s\n' "$*" >&2; }

die() {
    printf 'error: %s\n' "$*" >&2
    exit 1
}

# fingerprint FILE...: a short name that changes when any of the files does.
fingerprint() { cat "$@" | sha256sum | cut -c1-12; }

# fill_once DIR FUNCTION: has FUNCTION fill DIR, unless an earlier run finished doing so. A run that
# was interrupted leaves no mark, so the next one starts over.
fill_once() {
    local dir=$1 fill=$2
    (
        flock 9
        if [ ! -e "$dir/.complete" ]; then
            rm -rf "$dir"
            mkdir -p "$dir"
            "$fill" "$dir"
            touch "$dir/.complete"
        fi
    ) 9>"$dir.lock"
}

# provide NAME DIR FUNCTION: fills DIR once, and links build/NAME to it.
provide() {
    fill_once "$2" "$3"
    ln -sfn "$2" "$root/build/$1"
}

# provide_models DIR FUNCTION: fills DIR once, and links all that it holds into build/models.
provide_models() {
    local models=$root/build/models
    fill_once "$1" "$2"
    # An older build tree has a link here, to one set of models.
    if [ -L "$models" ]; then rm "$models"; fi
    mkdir -p "$models"
    ln -sfn -t "$models" "$1"/*
}

# private_apt ARGUMENT...: apt-get with its lists and downloads in the current folder, so that it
# needs no root and changes nothing.
private_apt() {
    command -v apt-get >/dev/null || die "this step unpacks Debian's packages; install apt"
    mkdir -p lists/partial archives/partial
    apt-get -qq -o "Dir::State::Lists=$PWD/lists" -o "Dir::Cache=$PWD" \
        -o "APT::Sandbox::User=$(id -un)" "$@"
}
