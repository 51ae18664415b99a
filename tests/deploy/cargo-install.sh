#!/usr/bin/env bash
# Installs HEAD with Cargo, and uses the binary in a container that has nothing else of Smial.
#
# usage: cargo-install.sh [OPTION of `cargo install`...]
# shellcheck source=tests/deploy/common.sh
. "$(dirname "$0")/common.sh"

ROCKSDB_LIB_DIR=$("$root/deploy/rocksdb.sh") env --chdir "$work" \
  cargo install --locked --git "file://$root" --root "$work/installed" "$@" smial

make_image $minimal
start_machine laptop --init --volume "$work/installed/bin:/usr/local/bin:ro" \
  --user nobody --env HOME=/tmp --workdir /tmp $minimal sleep 600
smial() {
  on laptop smial "$@"
}

smial run loadtest echo -p tasks=2000 --json | expect "it[0]['kpis']['tasks_correct'] == 2000"
[ "$(smial export 1 --format csv | wc -l)" = 2001 ]
smial report 1 -o report.html
on laptop grep -qF '<svg' report.html
smial catalog list --json | expect "{'sparql', 'geographica', 'oxigraph'} <= {e['name'] for e in it}"

# A new project carries the SDK's source, and so builds with no checkout.
smial new system mine --lang rust
smial check mine/system.toml --json | expect "len(it[0]['systems']) == 1"
on laptop tar --create mine | tar --extract --directory "$work"
(cd "$work/mine" && cargo check --quiet)
echo "Installing with Cargo works."
