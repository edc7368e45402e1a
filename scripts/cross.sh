#!/usr/bin/env bash
# Provides what a build for another system needs. Nothing is installed.
#   cross.sh sysroot    build/sysroot-arm64: Debian's libraries for arm64
#   cross.sh jansson    build/jansson: its source, for a system that has no package of it
source "$(dirname "$0")/common.sh"

arm64_packages=(libc6-dev libgcc-12-dev libcmocka-dev libexif-dev libjansson-dev libspng-dev
    libstb-dev libstdc++-12-dev libturbojpeg0-dev libzip-dev)

fetch_sysroot() {
    say "Downloading Debian's libraries for arm64"
    mkdir "$1/packages"
    cd "$1/packages"
    touch status
    local arm64=(-o APT::Architecture=arm64 -o APT::Architectures=arm64
        -o "Dir::State::status=$PWD/status")
    private_apt "${arm64[@]}" update
    private_apt "${arm64[@]}" install -y --download-only --no-install-recommends \
        "${arm64_packages[@]}"
    for package in archives/*.deb; do dpkg-deb -x "$package" "$1"; done
    cd "$1"
    rm -r packages
    # An absolute link would lead to this machine's own libraries.
    find . -type l -lname '/*' -print0 | while IFS= read -r -d '' link; do
        ln -sfnr "$1$(readlink "$link")" "$link"
    done
}

jansson_release=2.14
fetch_jansson() {
    say "Downloading Jansson $jansson_release"
    mkdir "$1/packages"
    cd "$1/packages"
    echo "deb-src http://deb.debian.org/debian bookworm main" >sources.list
    local source=(-o "Dir::Etc::SourceList=$PWD/sources.list" -o Dir::Etc::SourceParts=/dev/null)
    private_apt "${source[@]}" update
    private_apt "${source[@]}" source --download-only jansson
    tar -xf "jansson_$jansson_release".orig.tar.gz -C "$1" --no-same-owner --strip-components=1
    cd "$1"
    rm -r packages
}

case ${1-} in
sysroot)
    provide sysroot-arm64 "$store/sysroot-arm64-$(fingerprint <(echo "${arm64_packages[*]}"))" \
        fetch_sysroot
    ;;
jansson) provide jansson "$store/jansson-$jansson_release" fetch_jansson ;;
*) die "usage: $0 sysroot|jansson" ;;
esac
