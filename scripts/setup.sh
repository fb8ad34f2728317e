#!/bin/sh
# Installs those of the packages in packages.txt that are missing.
set -eu

# What is installed, under its own name and those that it provides: other builds of Node.js than
# Debian's bring npm with them, and conflict with its package.
present=$(dpkg-query -W -f '${db:Status-Status} ${Package} ${Provides}\n' 2>/dev/null |
    sed -n 's/^installed //p' | tr -s ', ' '\n')

missing=
for package in $(sed 's/#.*//' "$(dirname "$0")/packages.txt"); do
    echo "$present" | grep -qxF "$package" || missing="$missing $package"
done
[ -n "$missing" ] || exit 0

if ! command -v apt-get >/dev/null; then
    echo "setup: this is not Debian or a derivative; install the equivalents of:$missing" >&2
    exit 1
fi
as_root=
[ "$(id -u)" = 0 ] || as_root=sudo
echo "setup: installing$missing"
$as_root apt-get update -qq
$as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends $missing
