#!/bin/sh
# The machine's ssh, with the lab's configuration in place of the user's. A later -F wins.
lab=${0%/bin/ssh}
exec "$lab/libexec/ssh" -F "$lab/ssh_config" "$@"
