#!/bin/sh
# pkg-config.sh PREFIX SUBFOLDER: prints librecord.pc, for a library in PREFIX followed by SUBFOLDER.
set -eu

echo "prefix=$1"
sed -e '/@PREFIX@/d' -e "s#@LIBDIR@#\${prefix}$2#" -e 's#@INCLUDEDIR@#${prefix}/include#' \
    -e "s#@VERSION@#$VERSION#" include/librecord.pc.in
