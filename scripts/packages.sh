#!/usr/bin/env bash
# Installs the Debian packages that a job lacks. Usage: packages.sh build|test|full|lint|aarch64|musl
source "$(dirname "$0")/common.sh"

case ${1-} in
build) wanted=(ca-certificates gcc g++ libc6-dev cmake ninja-build clang-22 lld-22 qemu-user
    libexif-dev libjansson-dev libspng-dev libstb-dev libturbojpeg0-dev libzip-dev
    python3 python3-venv) ;;
test) wanted=(default-jdk-headless pkgconf aapt android-framework-res time zipalign
    libcmocka-dev libclang-rt-22-dev binutils llvm-22) ;;
full) wanted=(chromium fonts-dejavu-core) ;;
aarch64) wanted=(llvm-22) ;;
musl) wanted=(musl-tools) ;;
lint) wanted=(clang-format-22 clang-tidy-22) ;;
*) die "usage: $0 build|test|full|lint|aarch64|musl" ;;
esac

if ! grep -qx 'ID=debian' /etc/os-release 2>/dev/null; then
    say "This is not Debian, so nothing is installed. The $1 job needs: ${wanted[*]}" \
        "(any clang and lld from 19 up will do)"
    exit 0
fi

missing=()
for package in "${wanted[@]}"; do
    status=$(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null || true)
    [ "$status" = installed ] || missing+=("$package")
done
[ ${#missing[@]} -gt 0 ] || exit 0

as_root=()
if [ "$(id -u)" != 0 ]; then
    command -v sudo >/dev/null || die "as root, run: apt-get install ${missing[*]}"
    as_root=(sudo)
fi
say "Installing ${missing[*]}"
"${as_root[@]}" apt-get update -q
"${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -qy --no-install-recommends "${missing[@]}"
