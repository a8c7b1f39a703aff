#!/bin/sh
# Starts a game with wsxd beside it. Keep this file next to wsxd and your wsxd.toml.
# Steam's launch options:  "/path/to/wsxd-play.sh" %command%
here=$(CDPATH='' cd -- "$(dirname -- "$0")" && pwd)
wsxd=$here/wsxd
[ -x "$wsxd" ] || wsxd=$(command -v wsxd)
if [ -z "$wsxd" ]; then
	echo "wsxd is not in $here; starting the game without it" >&2
	exec "$@"
fi

# A game under Proton or in Steam's container may not see a Unix socket, but loopback is shared.
case "$*" in
*.[Ee][Xx][Ee]* | *SteamLinuxRuntime*) export WSXD_SOCKET=tcp:127.0.0.1:0 ;;
esac

if [ -f "$here/wsxd.toml" ]; then
	exec "$wsxd" run --config "$here/wsxd.toml" -- "$@"
fi
echo "wsxd.toml is not in $here; wsxd will only record" >&2
exec "$wsxd" run -- "$@"
