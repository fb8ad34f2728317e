#!/bin/sh
# sysroot.sh ARCH FOLDER: unpacks the libraries that a cross build for ARCH links.
#
# Installing them beside the host's (dpkg --add-architecture) would force both to one version, and
# so upgrade the host's OpenSSL and Kerberos. This needs no root and leaves the host as it is.
set -eu

case $1 in
aarch64) debian_arch=arm64 ;;
x86_64) debian_arch=amd64 ;;
*) echo "sysroot: ARCH must be aarch64 or x86_64, not '$1'" >&2; exit 2 ;;
esac
packages=$(sed -n "s/^[a-z].*/&:$debian_arch/p" "$(dirname "$0")/cross_packages.txt")
if ! command -v apt-get >/dev/null; then
    echo "sysroot: this is not Debian or a derivative; set SYSROOT to a tree with:" $packages >&2
    exit 1
fi

mkdir -p "$2"
root=$(cd "$2" && pwd)
. "$(dirname "$0")/foreign-apt.sh"
foreign_apt_start "$debian_arch"
foreign_apt apt-get download $packages
for package in *.deb; do
    dpkg-deb -x "$package" "$root"
done

# One folder for all libraries. Links to /lib would lead out of the tree.
if [ -d "$root/lib" ]; then
    cp -a "$root/lib" "$root/usr"
    rm -r "${root:?}/lib"
fi
find "$root" -type l -lname '/lib/*' | while read -r link; do
    ln -sfr "$root/usr$(readlink "$link")" "$link"
done
