#!/bin/sh
# power.sh PIPE KUBEWRIGHT HOST: makes PIPE, and in the background reboots HOST when a line arrives there.
set -eu
cd /
rm -f "$1"
mkfifo -m 600 "$1"
{ read -r _ <"$1" && "$2" lab off "$3" && exec "$2" lab on "$3"; } >"$1.log" 2>&1 &
