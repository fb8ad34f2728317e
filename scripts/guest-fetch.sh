#!/bin/sh
# guest-fetch.sh FOLDER: leaves there Debian's arm64 kernel, and a system for it as a cpio archive.
# Packages are only unpacked, so this needs no root and runs none of their code.
set -eu

packages='busybox dash g++ libcapstone4 libdw1 libglib2.0-0 libinih1 pkgconf python3-pytest
    procps redis-server util-linux'

mkdir -p "$1"
folder=$(cd "$1" && pwd)
. "$(dirname "$0")/foreign-apt.sh"
foreign_apt_start arm64

foreign_apt apt-get download "$(foreign_apt apt-cache depends linux-image-cloud-arm64 |
    sed -n 's/^ *Depends: //p')"
dpkg-deb --fsys-tarfile linux-image-*.deb | tar -xO --wildcards './boot/vmlinuz-*' >"$folder/kernel"
rm linux-image-*.deb

foreign_apt apt-get install --download-only --no-install-recommends --yes $packages >/dev/null
for package in *.deb; do
    dpkg-deb -x "$package" root
done
cd root
rm -rf usr/share/doc usr/share/locale usr/share/man usr/lib/*/perl* usr/share/perl* \
    usr/lib/gcc/*/*/lto1 usr/bin/*lto-dump*
# The guest would compile these at each start. Bytecode is the same for every CPU.
/usr/bin/python3 -m compileall -qq --invalidation-mode unchecked-hash usr/lib/python3* || true
find . | cpio --quiet -o -H newc -R 0:0 >"$folder/system.cpio"
