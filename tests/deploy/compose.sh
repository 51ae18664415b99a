#!/usr/bin/env bash
# Builds the image from a ready binary, and runs an experiment on the Compose file's cluster.
# shellcheck source=tests/deploy/common.sh
. "$(dirname "$0")/common.sh"
prepare "$@"

export SMIAL_IMAGE=$name SMIAL_PORT=7800 SMIAL_QUIC_PORT=7801 SMIAL_PUBLISH=127.0.0.1:0
compose() {
  docker-compose --project-name "$name" --file "$root/deploy/compose.yaml" "$@"
}
smial() {
  compose exec -T coordinator smial "$@"
}
trap 'compose down --volumes; docker rmi "$name"; clean_up' EXIT

docker build --quiet --tag "$name" --target ready --build-arg BASE=$base \
  --file "$root/deploy/Dockerfile" "$work/bin"

SMIAL_JOIN_TOKEN=$(compose run --rm -T coordinator token join) compose up --detach
wait_for compose exec -T coordinator test -e coordinator.json
expect_run_across_nodes smial

# The volumes alone bring it back.
compose down
compose up --detach
wait_for compose exec -T coordinator test -e coordinator.json
expect_run_across_nodes smial
smial list --json | expect "len(it) == 2"
echo "The image and the Compose file work."
