#!/bin/sh
# shelf.sh SECONDS PATH: holds its input, a client of an SSH master, and then clears the master's sockets from the folder
# in which it was started. That is at PATH, unless a later command has taken them.
exec 3>&- 4>&- 5>&- 6>&- 7>&- 8>&- 9>&-
sleep "$1"
rm -f ./*
rmdir "$2"
