#!/bin/sh
# guest-run.sh FOLDER BUILD COMMAND: runs a shell command in an emulated aarch64 machine, which has
# no network and no disk. FOLDER is guest-fetch.sh's. The command finds the tests and the cross
# build as in a native tree. GUEST_CPU is qemu's name for the CPU.
set -eu

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
project=$scratch/root/project
mkdir -p "$project/build"
cp -r conf examples include packaging pytest.ini tests "$project"
cp -P "$2"/librecord.so* "$2/record" "$2/symbol" "$2/analyze" "$project/build"
cp scripts/guest-init.sh "$scratch/root/init"
printf '%s\n' "$3" >"$project/command"
chmod -R a+rX "$scratch/root"
{
    cat "$1/system.cpio"
    (cd "$scratch/root" && find . | cpio --quiet -o -H newc -R 0:0)
} >"$scratch/initrd"

qemu-system-aarch64 -machine virt -cpu "${GUEST_CPU:-max,pauth-impdef=on,sve256=on}" -smp 2 -m 3G \
    -nodefaults -nic none -display none -serial stdio -no-reboot -kernel "$1/kernel" \
    -initrd "$scratch/initrd" -append 'console=ttyAMA0 quiet panic=-1' </dev/null |
    tee "$scratch/log"
grep -q '^guest status: 0[^0-9]*$' "$scratch/log"
