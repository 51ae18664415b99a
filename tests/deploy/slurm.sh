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
    --volume "$work/bin/smial:/usr/local/bin/smial:ro" --volume "$root/deploy/slurm:/job:ro" \
    $base sleep 600
  on $host sh -c 'useradd --create-home user && service munge start >/dev/null'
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
token=$(user smial token join)
user setsid --fork sh -c 'smial coordinator --listen 0.0.0.0:7800 >log 2>&1'
wait_for user grep -q Listening log

# The second job needs no token: the nodes keep their certificates.
for token in "$token" ""; do
  job=$(user SMIAL_URL=https://head:7800 SMIAL_TOKEN="$token" SMIAL_QUIC_PORT=7801 \
    sbatch --parsable --nodes 2 /job/agents.sbatch --shards 1)
  wait_for connected 2
  expect_run_across_nodes user smial
  user scancel "$job"
  wait_for connected 0
done
echo "The Slurm job works."
