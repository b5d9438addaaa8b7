#!/bin/sh
# routers.sh ADDRESS...: makes the switch answer at these addresses alone, besides its own, and has BIRD follow
# routers.conf in the current folder, if there is one.
set -eu

for held in $(ip -o address show dev br0 | grep -Eo '[0-9a-f.:]+/(32|128) '); do
  case " $* " in
  *" $held "*) ;;
  *) ip address delete "$held" dev br0 ;;
  esac
done
for address; do
  ip address replace "$address" dev br0
done

running() { [ -S routers.ctl ] && birdc -s routers.ctl show status >/dev/null 2>&1; }
if [ ! -e routers.conf ]; then
  if running; then birdc -s routers.ctl down; fi
elif running; then
  # birdc succeeds whatever BIRD makes of the file.
  bird -p -c routers.conf
  birdc -s routers.ctl configure
else
  bird -c routers.conf -s routers.ctl
fi
