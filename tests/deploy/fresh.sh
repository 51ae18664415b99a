#!/usr/bin/env bash
# Follows the README in a clone of HEAD, in a minimal Debian container with no added privilege.
# The container borrows this machine's Rust toolchain, and its settings for reaching packages.
#
# usage: fresh.sh [--warm] [SCRIPT]
#   --warm  also lends the build cache, which the container can read but not change
#   SCRIPT  runs in the clone instead of the README's commands
# shellcheck source=tests/deploy/common.sh
. "$(dirname "$0")/common.sh"

export XDG_CACHE_HOME=${XDG_CACHE_HOME:-$HOME/.cache} CARGO_HOME=${CARGO_HOME:-$HOME/.cargo}
git clone --quiet "$root" "$work/clone"
# Paths are those of this machine, because Cargo's fingerprints hold them.
options=(--volume "$work/clone:$root" --workdir "$root" --env XDG_CACHE_HOME --env CARGO_HOME)

lend_toolchain() {
  options+=(--volume "$(rustc --print sysroot):/opt/rust:ro")
  options+=(--env PATH=/opt/rust/bin:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin)
}

lend_settings() {
  local path variable
  apt-config dump | sed -nE '/^Acquire::(Check-|https?::)/Ip' >"$work/apt.conf"
  options+=(--volume "$work/apt.conf:/etc/apt/apt.conf:ro")
  for path in /usr/local/share/ca-certificates /etc/pip.conf "$CARGO_HOME/config.toml"; do
    [ ! -e "$path" ] || options+=(--volume "$path:$path:ro")
  done
  for variable in $(compgen -e); do
    case ${variable^^} in
    *_PROXY | PIP_INDEX_URL | PIP_DEFAULT_TIMEOUT | RUSTFLAGS | RUSTC_BOOTSTRAP | \
      CARGO_BUILD_JOBS | CARGO_RESOLVER_* | CARGO_UNSTABLE_*) options+=(--env "$variable") ;;
    esac
  done
}

lend_build_cache() {
  local folder layer overlay
  for folder in "$XDG_CACHE_HOME"/smial/{target,rocksdb-*} "$CARGO_HOME/registry"; do
    [ -d "$folder" ] || continue
    layer=$(mktemp -d -p "$work") && mkdir "$layer"/{upper,work}
    overlay="volume-opt=o=lowerdir=$folder,upperdir=$layer/upper,workdir=$layer/work"
    options+=(--mount "dst=$folder,volume-opt=type=overlay,volume-opt=device=overlay,\"$overlay\"")
  done
  # Cargo goes by times, so what is the same as in the checkout gets the same age.
  git -C "$root" ls-tree -r -t -z --name-only HEAD |
    grep -zvxFf <(git -C "$root" diff --no-renames --name-only HEAD) |
    xargs -0 -I{} touch -r "$root/{}" "$work/clone/{}"
}

follow() {
  on fresh bash -exc "$1"
}

make_image $minimal
lend_toolchain
lend_settings
if [ "${1:-}" = --warm ]; then lend_build_cache && shift; fi
containers+=("$name-fresh")
docker run --detach --init --name "$name-fresh" "${options[@]}" $minimal sleep infinity >/dev/null
follow 'apt-get update -qq && apt-get install -qq --no-install-recommends make >/dev/null'
if [ $# != 0 ]; then
  follow "$1"
  exit
fi

follow "$(sample README.md 1)"

# The second block takes it that the reader has a SPARQL endpoint and queries.
docker exec --detach "$name-fresh" "$XDG_CACHE_HOME/smial/tools/bin/oxigraph" serve --bind 127.0.0.1:7878
follow 'mkdir my-queries && echo "SELECT * { VALUES ?n { 1 2 3 } }" >my-queries/three.rq'
wait_for on fresh curl --fail http://127.0.0.1:7878/
follow "$(sample README.md 2 | sed 's/^smial serve[^#]*/& >serve.log 2>\&1 \& /')"

[ "$(wc -l <"$work/clone/records.csv")" = 5001 ]
wait_for grep 'Sign in' "$work/clone/serve.log"
link=$(sed -n 's/^Sign in.* //p' "$work/clone/serve.log")
on fresh curl --fail --silent --show-error --output /dev/null "$link"
on fresh /root/.local/bin/smial show 3 --json | expect "it[0]['queries'][0]['rows'] == 3"
echo "The README's commands work."
