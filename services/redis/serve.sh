# Sourced by the run scripts of Redis and Valkey, which take the same arguments.
# shellcheck shell=bash

if (($# < 2)) || [[ ! $1 =~ ^[1-9][0-9]*$ ]]; then
  echo "usage: $0 PORT DIR [--SETTING VALUE ...]" >&2
  exit 2
fi

# serve NAME PROGRAM PORT DIR [--SETTING VALUE ...]
# Each server is one binary that acts by the name it is called. Debian ships it in NAME-tools; the
# NAME-server package adds only that name and a system service, which would take port 6379.
serve() {
  local name=$1 program=$2 port=$3 dir=$4
  shift 4
  mkdir -p "$dir"
  set -- --bind 127.0.0.1 --port "$port" --dir "$dir" \
    --appendonly yes --save "" --maxmemory-policy noeviction "$@"
  # A sentinel needs a file, in which it also keeps what it learns.
  [[ ! -f $dir/server.conf ]] || set -- "$dir/server.conf" "$@"
  exec -a "$name-server" "$program" "$@"
}
