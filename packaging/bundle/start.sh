#!/bin/sh
# Starts the binary for this computer. A manifest can choose only by system, and a host may lose
# the execute bit when it unpacks the bundle.
set -e
case $(uname -sm) in
"Darwin arm64") platform=darwin-arm64 ;;
"Darwin x86_64") platform=darwin-x64 ;;
"Linux aarch64") platform=linux-arm64 ;;
"Linux x86_64") platform=linux-x64 ;;
*)
  echo "mcp-tether: this bundle has no binary for $(uname -sm)" >&2
  exit 1
  ;;
esac
binary=${0%/*}/$platform/mcp-tether
[ -x "$binary" ] || chmod u+x "$binary"
exec "$binary" "$@"
