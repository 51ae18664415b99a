#!/usr/bin/env bash
# Runs both playbooks over SSH against three containers that boot systemd.
# shellcheck source=tests/deploy/common.sh
. "$(dirname "$0")/common.sh"
prepare "$@"

ssh-keygen -q -t ed25519 -N '' -f "$work/key"
for host in head one two; do
  boot_machine $host --volume "$work/key.pub:/root/.ssh/authorized_keys:ro"
done

address() {
  on "$1" hostname --ip-address
}
cat >"$work/inventory.ini" <<END
[coordinator]
head ansible_host=$(address head)
[agents]
one ansible_host=$(address one) smial_agent_options="--roles benchmark,store"
two ansible_host=$(address two) smial_agent_options="--roles system"
[all:vars]
ansible_user=root
ansible_pipelining=true
ansible_ssh_private_key_file=$work/key
ansible_ssh_args=-o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null
smial_port=7800
smial_quic_port=7801
END
install -D "$work/bin/smial" "$work/.local/bin/smial"
ln -s "$root/deploy" "$work"
deploy=$(sample docs/deployment.md 2)
upgrade=$(sample docs/deployment.md 3 | sed "s|/path/to/new|$work/bin|")
play() {
  env --chdir "$work" HOME="$work" bash -ec "$1" </dev/null 2>&1 | tee "$work/log"
}
smial() {
  on head runuser -u smial -- env SMIAL_HOME=/var/lib/smial smial "$@"
}

play "$deploy"
expect_run_across_nodes smial
on one test ! -e /etc/smial/join.env
play "$deploy"
[ "$(grep -c ' changed=0 ' "$work/log")" = 3 ]

# An experiment that runs when the upgrade begins must finish, at its first attempt.
echo "another build" >>"$work/bin/smial"
smial run loadtest echo -p tasks=4000 -p rate=100 --detach
play "$upgrade"
smial show 2 --json | expect "it[0]['kpis']['tasks_correct'] == 4000 and not it[0].get('attempts')"
for host in one two; do
  on $host sh -c 'cat /proc/$(systemctl show --value -p MainPID smial-agent)/exe' | cmp - "$work/bin/smial"
done
on head sh -c 'test -s /var/backups/smial/*'
expect_run_across_nodes smial
echo "The units and both playbooks work."
