#!/usr/bin/env bash
# Checks all code. With --fix, only formats it.
source "$(dirname "$0")/common.sh"
cd "$root"

tools=build/venv/bin
format=$(command -v clang-format-22 clang-format | head -n 1) || true
tidy=$(command -v clang-tidy-22 clang-tidy | head -n 1) || true
[ -n "$format" ] && [ -n "$tidy" ] || die "install clang-format and clang-tidy, release 22"

host=(cli examples frontends src tests)
c_files() { find "$@" \( -name '*.c' -o -name '*.cpp' \) -print0; }
all_files() { find "${host[@]}" dsp emulator include wire -regex '.*\.\(c\|h\|cpp\)' -print0; }
each() { xargs -0 -P "$(nproc)" -I{} "$@"; }

if [ "${1-}" = --fix ]; then
    all_files | xargs -0 "$format" -i
    $tools/ruff format -q
    exit
fi

say "clang-format, ruff and mypy"
all_files | xargs -0 "$format" --dry-run --Werror
$tools/ruff format -q --check
$tools/ruff check -q
$tools/mypy --no-error-summary bench dsp/loops examples python dsp/mark_v68.py scripts

say "clang-tidy"
{ c_files "${host[@]}"; c_files emulator -maxdepth 1; } | each "$tidy" --quiet -p build/sanitized {}
c_files dsp/loops | each "$tidy" --quiet {} -- -ffreestanding -std=c11 # It runs where the build does.
c_files dsp emulator/loader -not -path 'dsp/loops/*' |
    each "$tidy" --quiet --checks=-performance-no-int-to-ptr {} -- --target=hexagon -mv68 -mhvx \
        -mhvx-length=128b -ffreestanding -std=gnu11 -I. -Iinclude -isystem build/dsp
