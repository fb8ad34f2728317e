#!/bin/sh
# deb.sh FOLDER: packs an installation under /usr as a Debian package in FOLDER, which has
# the commands as built for this machine.
set -eu
umask 022
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
top=$scratch/debian/librecord
usr=$top/usr
architecture=$(dpkg-architecture -t "$ARCH-linux-gnu" -q DEB_HOST_ARCH 2>/dev/null)

PREFIX=/usr packaging/install.sh install "$usr"
"${CROSS}strip" "$usr"/bin/*
"${CROSS}strip" --strip-debug "$usr/lib/librecord.so.$VERSION"
gzip -9n "$usr"/share/man/*/*
mv "$usr/share/zsh/site-functions" "$usr/share/zsh/vendor-completions"
cp LICENSE "$usr/share/doc/librecord/copyright"

# dpkg-shlibdeps wants to run in a source package. It knows only this machine's libraries, and the
# other CPU's have the same names and versions.
mkdir "$top/DEBIAN"
: > "$scratch/debian/control"
host=$(cd "$1" && pwd)
depends=$(cd "$scratch" && dpkg-shlibdeps -O "$host/symbol" "$host/analyze" "$host/record" 2>log) ||
    { cat "$scratch/log" >&2; exit 1; }

sed -e "s/@VERSION@/$VERSION/" -e "s/@ARCHITECTURE@/$architecture/" \
    -e "s/@SIZE@/$(du -sk "$usr" | cut -f1)/" -e "s#@DEPENDS@#${depends#*=}#" \
    -e "s#@MAINTAINER@#${DEB_MAINTAINER:-librecord}#" \
    packaging/debian/control.in > "$top/DEBIAN/control"
echo "activate-noawait ldconfig" > "$top/DEBIAN/triggers"
echo "librecord ${VERSION%%.*} librecord (>= $VERSION)" > "$top/DEBIAN/shlibs"
(cd "$top" && find usr -type f -exec md5sum {} + | sort -k 2 > DEBIAN/md5sums)

package=$1/librecord_${VERSION}_$architecture.deb
dpkg-deb --root-owner-group -Zgzip -z6 --build "$top" "$package" >/dev/null
echo "$package"
