#!/usr/bin/env bash
# Turns fresh namespaces into a machine with its own name, /tmp, users and ssh settings, and runs a command on it.
# Usage: boot.sh FOLDER [PATH_TO_KEEP_VISIBLE...] -- COMMAND...
set -euo pipefail

machine=$1
while [[ $1 != -- ]]; do
    if [[ $1 == /tmp/* ]]; then
        mkdir -p "$machine$1"
        mount --bind "$1" "$machine$1"
    fi
    shift
done
shift

hostname "$(basename "$machine")"
mount -t tmpfs tmpfs /run
mkdir /run/sshd
for name in passwd shadow hosts; do
    mount --bind "$machine/$name" "/etc/$name"
done
mount --bind "$machine/ssh_config" /etc/ssh/ssh_config
mount --rbind "$machine/tmp" /tmp
cd "$machine/work"
exec "$@"
