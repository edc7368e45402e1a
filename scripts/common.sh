# shellcheck shell=bash
# Paths and helpers shared by the set-up scripts. Source this file; do not run it.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
# Downloads and third-party builds live outside the checkout, so that every checkout shares them.
store=${XDG_CACHE_HOME:-$HOME/.cache}/hexlift-dev
mkdir -p "$store" "$root/build"

say() { printf '==> %s\n' "$*" >&2; }

die() {
    printf 'error: %s\n' "$*" >&2
    exit 1
}

# fingerprint FILE...: a short name that changes when any of the files does.
fingerprint() { cat "$@" | sha256sum | cut -c1-12; }

# provide NAME DIR FUNCTION: has FUNCTION fill DIR, unless an earlier run finished doing so, and
# links build/NAME to it. A run that was interrupted leaves no mark, so the next one starts over.
provide() {
    local name=$1 dir=$2 fill=$3
    (
        flock 9
        if [ ! -e "$dir/.complete" ]; then
            rm -rf "$dir"
            mkdir -p "$dir"
            "$fill" "$dir"
            touch "$dir/.complete"
        fi
    ) 9>"$dir.lock"
    ln -sfn "$dir" "$root/build/$name"
}
