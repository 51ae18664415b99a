#!/usr/bin/env bash
# Runs the Slurm job on two containers, with the controller and the coordinator in a third.
# shellcheck source=tests/deploy/common.sh
. "$(dirname "$0")/common.sh"
prepare "$@"

cat >"$work/slurm.conf" <<END
ClusterName=test
SlurmctldHost=head
StateSaveLocation=/tmp
SlurmdSpoolDir=/tmp
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SlurmdParameters=config_overrides
ReturnToService=2
NodeName=one,two CPUs=1 RealMemory=1000
PartitionName=all Nodes=ALL Default=YES
END
for host in head one two; do
  start_machine $host --init --volume "$work/slurm.conf:/etc/slurm/slurm.conf:ro" \
    --volume "$work/bin/smial:/usr/local/bin/smial:ro" --volume "$root/deploy:/home/user/deploy:ro" \
    $base sleep 600
  on $host sh -c 'useradd user && chown user /home/user && service munge start >/dev/null'
done
on head slurmctld
on one slurmd
on two slurmd

user() {
  on head runuser -u user -- env --chdir /home/user "$@"
}
connected() {
  user smial nodes --json | expect "sum(node['connected'] for node in it) == $1"
}
user setsid --fork sh -c 'smial coordinator --listen 0.0.0.0:7800 >log 2>&1'
wait_for user grep -q Listening log

use_job() {
  wait_for connected 2
  expect_run_across_nodes user smial
  user scancel --name smial
  wait_for connected 0
}
user bash -ec "$(sample docs/deployment.md 6 | sed s/head.example.org:7740/head:7800/)"
use_job

# The second job needs no token: the nodes keep their certificates.
user SMIAL_URL=https://head:7800 SMIAL_QUIC_PORT=7801 sbatch --nodes 2 deploy/slurm/agents.sbatch --shards 1
use_job
echo "The Slurm job works."
