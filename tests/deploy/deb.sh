#!/usr/bin/env bash
# Installs the Debian package on a machine that boots systemd, runs an experiment, and removes it.
# shellcheck source=tests/deploy/common.sh
. "$(dirname "$0")/common.sh"
prepare "$@"

package=$("$root/deploy/debian/build.sh" "$work/bin/smial" "$work")
boot_machine head --volume "$package:/smial.deb:ro"
smial() {
  on head runuser -u smial -- env SMIAL_HOME=/var/lib/smial smial "$@"
}

on head dpkg --install /smial.deb
on head sh -c 'zcat /usr/share/man/man1/smial-run.1.gz' | grep -F 'system\-parameter' >/dev/null
on head bash -c '. /usr/share/bash-completion/completions/smial && complete -p smial'

steps=$(sample docs/deployment.md 1)
token=$(on head bash -ec "${steps%%# On each node*}" | tail -n 1)
on head bash -ec "$(sed "1,/# On each node/d; s/head.example.org/head/; s/THE_TOKEN/$token/" <<<"$steps")"
smial run loadtest echo -p tasks=2000 --timeout 2m --json | expect "it[0]['kpis']['tasks_correct'] == 2000"

on head dpkg --purge smial
on head sh -c '! systemctl is-active smial-agent smial-coordinator && ls /var/lib/smial/*'
echo "The Debian package works."
