#!/bin/busybox sh
# The first process of the machine that guest-run.sh starts. It runs /project/command.
/bin/busybox mkdir -p /busybox /proc /sys /dev /tmp
/bin/busybox --install -s /busybox
export PATH=/usr/bin:/bin:/usr/sbin:/sbin:/busybox HOME=/tmp
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs devtmpfs /dev
mount -t tmpfs tmpfs /tmp
ip link set lo up
# As Ubuntu has it.
echo 1 >/proc/sys/kernel/yama/ptrace_scope

cd /project
sh ./command
echo "guest status: $?"
poweroff -f
