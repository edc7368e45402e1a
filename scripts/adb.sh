#!/usr/bin/env bash
# Pushes hexlift to a phone, runs one of its commands there, and collects the logs.
source "$(dirname "$0")/common.sh"

usage() {
    cat <<END
Usage: $0 [--tree DIR] [--push FILE]... [--logs DIR] [COMMAND [ARGUMENT...]]

  COMMAND      One of hexlift's; doctor by default. selftest runs on the emulator first, and the
               phone's results are compared with those, bit for bit.
  --tree DIR   The Android build. Default: build/android.
  --push FILE  A file or folder to put in the folder where the command runs. Libraries are found
               there, in such a folder, and in its lib/.
  --logs DIR   Where the logs go. Default: build/adb-logs.

With several devices, set ANDROID_SERIAL.
END
    exit "$1"
}

remote=/data/local/tmp/hexlift
tree=$root/build/android
logs=$root/build/adb-logs
files=()
while [[ ${1-} = -* ]]; do
    case $1 in -h | --help) usage 0 ;; esac
    [ $# -ge 2 ] || usage 2 >&2
    # A relative path might look like one of adb's flags.
    if [[ $2 = /* ]]; then path=$2; else path=$PWD/$2; fi
    case $1 in
    --tree) tree=$path ;;
    --logs) logs=$path ;;
    --push) files+=("$path") ;;
    *) usage 2 >&2 ;;
    esac
    shift 2
done
[ $# -gt 0 ] || set -- doctor

# adb joins its arguments, and the phone's shell splits them again.
quote() {
    local word gap='' escaped="'\\''"
    for word; do
        printf "%s'%s'" "$gap" "${word//\'/$escaped}"
        gap=' '
    done
}

command -v adb >/dev/null || die "adb is not on PATH; install Android's platform tools"
[ -f "$tree/bin/hexlift" ] || die "$tree has no bin/hexlift; run \`make android\`, or give --tree"
for file in "${files[@]}"; do [ -e "$file" ] || die "$file does not exist"; done
state=$(adb get-state 2>&1) || true
[[ $state = device || $state = *$'\n'device ]] ||
    die "no phone is ready ($state); connect one and allow USB debugging, or set ANDROID_SERIAL"
mkdir -p "$logs"
rm -f "$logs"/{output.txt,logcat.txt,device.txt,report.json,emulator.json}

if [ "$1" = selftest ]; then
    say "Running the self-test on the emulator"
    "$root/build/bin/hexlift" selftest --json "${@:2}" >"$logs/emulator.json" ||
        die "the self-test does not pass on this machine; run \`make build\`"
    files+=("$logs/emulator.json")
    set -- selftest --against emulator.json "${@:2}"
fi

say "Pushing to $remote"
adb shell "rm -rf $remote/bin $remote/lib $remote/report.json && mkdir -p $remote/bin $remote/lib"
adb push "$tree/bin/hexlift" "$remote/bin/" >&2
adb push "$tree"/lib/*[Hh]exlift*.so "$remote/lib/" >&2
[ ${#files[@]} = 0 ] || adb push "${files[@]}" "$remote/" >&2
for name in ro.product.model ro.soc.manufacturer ro.soc.model ro.build.fingerprint; do
    printf '%s=%s\n' "$name" "$(adb shell getprop "$name")"
done >"$logs/device.txt"

# Programs that the NDK builds have no run path.
libraries=$remote/lib:$remote
for file in "${files[@]}"; do
    folder=$remote/$(basename "$file")
    if [ -d "$file" ]; then libraries+=:$folder:$folder/lib; fi
done

# The DSP logs only for a program that has such a file on its search path.
adb shell "mkdir -p $remote/cache && echo 0x1f >$remote/cache/hexlift.farf"
started=$(adb shell date +%s)
status=0
adb shell "cd $remote && chmod +x bin/hexlift && TMPDIR=$remote HEXLIFT_CACHE_DIR=$remote/cache \
    LD_LIBRARY_PATH=$(quote "$libraries")\${LD_LIBRARY_PATH:+:\$LD_LIBRARY_PATH} \
    HEXLIFT_REPORT=report.json bin/hexlift $(quote "$@")" 2>&1 | tee "$logs/output.txt" || status=$?

adb logcat -t "${started%$'\r'}.000" >"$logs/logcat.txt" || say "logcat could not be read"
if adb shell "test -f $remote/report.json"; then
    adb pull "$remote/report.json" "$logs/report.json" >&2
fi
say "The logs are in $logs"
exit "$status"
