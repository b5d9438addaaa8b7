#!/bin/sh
# disk.sh FOLDER COMMAND...: runs COMMAND in a host's FOLDER, with the host's disk mounted on rootfs/.
# The caller gives it a mount namespace of its own, so the mount ends with the last process that uses it.
set -eu
umask 022
cd "$1"
shift

# Unmounting an overlay syncs the whole file system below it unless the overlay is volatile, and a
# volatile one needs a new work folder each time.
rm -rf work
mkdir -p upper work rootfs
mount -t overlay overlay -o lowerdir=base,upperdir=upper,workdir=work,index=off,volatile rootfs
exec "$@"
