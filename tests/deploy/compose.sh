#!/usr/bin/env bash
# Builds the image in both ways, and runs an experiment on the Compose file's cluster.
# shellcheck source=tests/deploy/common.sh
. "$(dirname "$0")/common.sh"
prepare "$@"

export COMPOSE_PROJECT_NAME=$name SMIAL_IMAGE=$name SMIAL_PORT=7800 SMIAL_QUIC_PORT=7801 SMIAL_PUBLISH=127.0.0.1:0
compose() {
  docker-compose --file "$root/deploy/compose.yaml" "$@"
}
smial() {
  compose exec -T coordinator smial "$@"
}
trap 'compose down --volumes; docker image prune --all --force --filter "label=$name" >/dev/null; clean_up' EXIT

# Stands in for both base images. Its `make` finds the binary already compiled.
cp /usr/bin/make "$work/bin"
docker build --quiet --tag "$name-base" --file - "$work/bin" <<END
FROM $base
LABEL $name=1
COPY make smial /opt/
RUN echo 'exec /opt/make --old-file build SMIAL=/opt/smial "\$@"' >/bin/make && chmod +x /bin/make && ln -s true /bin/strip
END

cd "$root"
builds=$(sample docs/deployment.md 4 |
  sed "s|-t smial|--quiet -t $name --build-arg BASE=$name-base --build-arg RUST=$name-base|; s|~/.local/bin|$work/bin|")
while read -r build; do
  bash -ec "$build"
  docker run --rm --network none "$name" run loadtest echo -p tasks=10 --json |
    expect "it[0]['kpis']['tasks_correct'] == 10"
done <<<"$builds"

# Debian 12 has Compose 1, which is a program of its own and does not notice that there is no terminal.
bash -ec "$(sample docs/deployment.md 5 | sed 's/docker compose/docker-compose/g; s/ exec / exec -T /')"
smial show 1 --json | expect "it[0]['kpis']['tasks_correct'] == 100000 and len(it[0]['nodes']) == 2"

# The volumes alone bring it back.
compose down
compose up --detach
wait_for compose exec -T coordinator test -e coordinator.json
expect_run_across_nodes smial
smial list --json | expect "len(it) == 2"
echo "The image and the Compose file work."
