#!/bin/sh
# Makes two tokens, the sentinel's key and that of hand-offs in a folder, unless they are there.
set -eu
cd "$1"
umask 077
for name in operator agent key hand-off-key; do
    [ -s "$name" ] || od -An -N32 -tx1 /dev/urandom | tr -d ' \n' >"$name"
done
[ -s tokens.yaml ] || for role in operator agent; do
    echo "- { name: $role, role: $role, token: \"$(cat "$role")\" }"
done >tokens.yaml
