# shellcheck shell=bash
# What the deployment tests share. Each needs root and Docker.
set -euo pipefail

root=$(cd "$(dirname "$0")/../.." && pwd)
work=$(mktemp -d)
name=smial-deploy-$$
base=smial-deploy-base:1
minimal=smial-deploy-minimal:1
containers=()

clean_up() {
  [ ${#containers[@]} = 0 ] || docker rm --force --volumes "${containers[@]}" >/dev/null
  docker network rm "$name" >/dev/null 2>&1 || true
  rm -rf "$work"
}
trap clean_up EXIT

# make_image TAG [OPTION...]: a minimal Debian made here by debootstrap, so that no registry is needed.
make_image() {
  local tag=$1 mirror && shift
  docker image inspect "$tag" >/dev/null 2>&1 && return
  mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | head -n 1)
  debootstrap --variant=minbase "$@" bookworm "$work/image" "$mirror" >/dev/null
  tar --create --directory "$work/image" --exclude './var/cache/apt/*' . | docker import - "$tag"
  rm -rf "$work/image"
}

# prepare SMIAL: makes the image of a cluster's machines, and copies the binary to $work/bin.
prepare() {
  mkdir "$work/bin"
  strip -o "$work/bin/smial" "${1:?usage: $0 SMIAL}"
  make_image $base \
    --include=ca-certificates,dbus,munge,openssh-server,python3,slurm-client,slurmctld,slurmd,systemd
}

# start_machine HOST [OPTION...] IMAGE COMMAND...: a container on a network with no way out.
start_machine() {
  local host=$1 && shift
  [ ${#containers[@]} != 0 ] || docker network create --internal "$name" >/dev/null
  containers+=("$name-$host")
  docker run --detach --name "$name-$host" --hostname "$host" --network "$name" \
    --network-alias "$host" "$@" >/dev/null
}

# boot_machine HOST [OPTION...]: the same, with systemd and an SSH server.
boot_machine() {
  # Under cgroup v1, Docker mounts the container's own cgroups read-only.
  local boot='for tree in $(findmnt -n -l -t cgroup,cgroup2 -o TARGET); do mount -o remount,rw,bind $tree; done
              exec /lib/systemd/systemd --unit=ssh.service'
  start_machine "$@" --cap-add SYS_ADMIN --cap-add NET_ADMIN --security-opt apparmor=unconfined \
    --cgroupns private --tmpfs /run --env container=docker $base sh -c "$boot"
  wait_for on "$1" systemctl is-active ssh
  on "$1" systemctl start systemd-user-sessions
}

on() {
  local host=$1 && shift
  docker exec "$name-$host" "$@"
}

# sample PAGE N: the text of the Nth fenced block of a page of the manual.
sample() {
  awk -v wanted="$2" '/^```/ { fences++; next } fences == 2 * wanted - 1' "$root/$1"
}

wait_for() {
  for _ in $(seq 120); do
    "$@" >/dev/null 2>&1 && return
    sleep 0.5
  done
  echo "Gave up waiting for: $*" >&2
  "$@"
}

# expect EXPRESSION: it must hold, in Python, of the JSON lines `it` on standard input.
expect() {
  python3 -c "import json, sys; it = [json.loads(line) for line in sys.stdin]; assert $1, it"
}

expect_run_across_nodes() {
  "$@" run loadtest echo -p tasks=2000 --timeout 2m --json |
    expect "it[0]['kpis']['tasks_correct'] == 2000 and len(it[0]['nodes']) == 2"
}
