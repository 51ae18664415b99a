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

on head systemctl enable --now smial-coordinator
wait_for on head test -e /var/lib/smial/coordinator.json
on head sh -c "echo SMIAL_URL=https://head:7740 >/etc/smial/agent.env
               echo SMIAL_TOKEN=$(smial token join) >/etc/smial/join.env"
on head systemctl enable --now smial-agent
smial run loadtest echo -p tasks=2000 --timeout 2m --json | expect "it[0]['kpis']['tasks_correct'] == 2000"

on head dpkg --purge smial
on head sh -c '! systemctl is-active smial-agent smial-coordinator && ls /var/lib/smial/*'
echo "The Debian package works."
