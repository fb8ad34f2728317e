#!/bin/sh
# fetch-old-glibc.sh FOLDER: installs conda-forge's copy of glibc 2.17 for this CPU in FOLDER.
set -eu

[ ! -d "$1/$(uname -m)-conda-linux-gnu/sysroot" ] || exit 0
if ! command -v micromamba >/dev/null; then
    echo "fetch-old-glibc: this needs micromamba on PATH" >&2
    exit 1
fi
platform=$(uname -m | sed s/x86_64/64/)
micromamba create --quiet --yes --prefix "$(realpath -m "$1")" --channel conda-forge \
    "sysroot_linux-$platform=2.17"
