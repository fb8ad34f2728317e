#!/bin/sh
# install.sh install|uninstall ROOT: puts the files under ROOT, or takes them away.
# make runs it from the top of the tree, with BUILD, VERSION and PREFIX set.
set -eu
umask 022
action=$1
root=$2

# put MODE SOURCE PATH
put() {
    if [ "$action" = install ]; then
        install -D -m "$1" "$2" "$root/$3"
    else
        rm -f "$root/$3"
    fi
}

# link TARGET PATH
link() {
    if [ "$action" = install ]; then
        ln -sf "$1" "$root/$2"
    else
        rm -f "$root/$2"
    fi
}

put 644 "$BUILD/librecord.so" "lib/librecord.so.$VERSION"
link "librecord.so.$VERSION" "lib/librecord.so.${VERSION%%.*}"
link "librecord.so.${VERSION%%.*}" lib/librecord.so
put 644 include/record.h include/record.h
packaging/pkg-config.sh "$PREFIX" /lib | put 644 /dev/stdin lib/pkgconfig/librecord.pc

put 644 packaging/completion/librecord.bash share/bash-completion/completions/record
link record share/bash-completion/completions/symbol
link record share/bash-completion/completions/analyze
put 644 packaging/completion/_librecord share/zsh/site-functions/_librecord

for command in symbol analyze record; do
    put 755 "$BUILD/$command" "bin/$command"
    put 644 "$BUILD/man/$command.1" "share/man/man1/$command.1"
done
put 644 packaging/man/librecord.7 share/man/man7/librecord.7

for file in conf/*.conf; do
    put 644 "$file" "share/librecord/$file"
done
for file in README.md LICENSE $(find docs examples -type f); do
    put 644 "$file" "share/doc/librecord/$file"
done

# What is linked into the collector and the commands.
if [ "$action" = install ]; then
    packaging/licenses.sh "$root/share/doc/librecord/licenses" \
        libcapstone-dev libinih-dev libiberty-dev ||
        echo "install: the licences of the linked libraries are not installed" >&2
else
    rm -rf "$root/share/doc/librecord/licenses"
    for folder in "$root/share/librecord" "$root/share/doc/librecord"; do
        [ ! -d "$folder" ] || find "$folder" -type d -empty -delete
    done
fi
