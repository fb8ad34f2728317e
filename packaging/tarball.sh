#!/bin/sh
# tarball.sh FOLDER: packs an installation, laid out flat and with the static commands, into FOLDER.
set -eu
umask 022
name=librecord-$VERSION-$ARCH
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
top=$scratch/$name
installed=$scratch/installed

packaging/install.sh install "$installed"
mv "$installed/share/doc/librecord" "$top"
mv "$installed/share/librecord/conf" "$installed/share/man" "$installed/include" "$top/"
packaging/pkg-config.sh '${pcfiledir}' '' > "$top/librecord.pc"
"${CROSS}strip" --strip-debug -o "$top/librecord.so" "$BUILD/librecord.so"
ln -s librecord.so "$top/librecord.so.${VERSION%%.*}"
install -m 755 "$BUILD/static/symbol" "$BUILD/static/analyze" "$BUILD/static/record" "$top/"
install -D -m 644 -t "$top/completion" packaging/completion/*
packaging/licenses.sh "$top/licenses" libbz2-dev libc6-dev libcapstone-dev libelf-dev libffi-dev \
    libglib2.0-dev libiberty-dev libinih-dev liblzma-dev libpcre2-dev zlib1g-dev

tar -C "$scratch" --sort=name --owner=0 --group=0 --numeric-owner -czf "$1/$name.tar.gz" "$name"
echo "$1/$name.tar.gz"
