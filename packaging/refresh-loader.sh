#!/bin/sh
# refresh-loader.sh FOLDER: updates the loader's cache, if the cache covers FOLDER and we may.
set -eu
PATH=$PATH:/sbin:/usr/sbin

if [ -w /etc/ld.so.cache ] && ldconfig -N -X -v 2>/dev/null | cut -d: -f1 | grep -qxF "$1"; then
    ldconfig
fi
