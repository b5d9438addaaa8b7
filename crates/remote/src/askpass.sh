#!/bin/sh
# Answers ssh when it asks for the password, and never when it asks for anything else.
case $1 in
*[Pp]assword*) printf '%s\n' "${KUBEWRIGHT_SSH_PASSWORD-}" ;;
*) exit 1 ;;
esac
