#!/usr/bin/env bash
# Installs what is missing for each named purpose (build, test, deb, deploy, lint, bench), and says so.
set -euo pipefail

root=$(cd "$(dirname "$0")/.." && pwd)
tools=${XDG_CACHE_HOME:-$HOME/.cache}/smial/tools
rust=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' "$root/Cargo.toml")
maturin=maturin==1.16.0
mypy=mypy==2.4.1
python_client=(hatchling==1.33.0 grpcio-tools==1.86.1)
PATH=$HOME/.cargo/bin:$PATH

as_root() {
  if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

debian() {
  if ! command -v apt-get >/dev/null; then
    echo "This is not Debian or Ubuntu. Make sure that you have the equivalents of: $*" >&2
    return
  fi
  local missing=() package
  for package; do
    [ "$(dpkg-query -Wf '${db:Status-Status}' "$package" 2>/dev/null)" = installed ] || missing+=("$package")
  done
  [ ${#missing[@]} = 0 ] && return
  echo "Installing with apt: ${missing[*]}" >&2
  # The tests start their own servers, so the packages' services are kept from starting.
  as_root bash -ec '
    policy=/usr/sbin/policy-rc.d
    if [ ! -e $policy ]; then
      trap "rm $policy" EXIT
      printf "#!/bin/sh\nexit 101\n" >$policy && chmod +x $policy
    fi
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "$@" >/dev/null
    for service in glewlwyd nginx rabbitmq-server nats-server prometheus; do
      case " $* " in *" $service"*) systemctl disable $service 2>/dev/null || true ;; esac
    done
  ' install "${missing[@]}"
}

python_tools() {
  debian python3-venv
  [ -x "$tools/bin/pip" ] || python3 -m venv "$tools"
  local installed package
  installed=$("$tools/bin/pip" freeze)
  for package; do
    grep -qixF "$package" <<<"$installed" && continue
    echo "Installing $package into $tools" >&2
    "$tools/bin/pip" install --quiet --disable-pip-version-check "$package"
  done
}

conda_tool() {
  local name=${1%%=*} prefix=$tools/conda/$1
  [ "$tools/bin/$name" -ef "$prefix/bin/$name" ] && return
  if ! command -v micromamba >/dev/null; then
    echo "There is no micromamba to install $1 with. Make sure that you have $name." >&2
    return
  fi
  echo "Installing $1 from conda-forge into $tools" >&2
  micromamba create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "$1"
  ln -sf "$prefix/bin/$name" "$tools/bin"
}

toolchain() {
  local have
  have=$(rustc --version 2>/dev/null | cut -d' ' -f2 || true)
  printf '%s\n' "$rust" "$have" | sort --version-sort --check=quiet && return
  echo "Installing the stable Rust toolchain with rustup: Smial needs $rust or later" >&2
  if command -v rustup >/dev/null; then
    rustup toolchain install stable && rustup override set stable --path "$root"
  else
    debian curl ca-certificates
    curl --proto '=https' --fail --silent --show-error https://sh.rustup.rs | sh -s -- -y
  fi
}

for purpose; do
  case $purpose in
  build)
    debian ca-certificates g++ make libclang-dev libsnappy-dev liblz4-dev libzstd-dev zlib1g-dev libbz2-dev
    toolchain
    # With this file a plain `cargo build`, and an editor, use the cached RocksDB too.
    rocksdb=$("$root/deploy/rocksdb.sh")
    mkdir -p "$root/.cargo"
    printf '[env]\nROCKSDB_LIB_DIR = "%s"\n' "$rocksdb" >"$root/.cargo/config.toml"
    ;;
  test)
    debian ansible-core libfaketime prometheus systemd
    debian default-jdk-headless librabbitmq-client-java python3-pika rabbitmq-server
    debian busybox-static iproute2 nftables
    command -v dockerd >/dev/null || debian docker.io
    debian curl git jq openssl nginx-light virtuoso-opensource-7-bin
    debian gringo libapache-jena-java sqlite3 swi-prolog-core wordnet-base
    debian chromium chromium-driver glewlwyd
    python_tools oxigraph==0.5.13 "$maturin" "$mypy" seqeval==1.2.2 shapely==2.2.0 pyoxigraph==0.5.13
    python_tools "${python_client[@]}"
    python_tools duckdb==2.0.1 rdflib==7.6.0 scipy==1.17.1
    conda_tool grpcurl=1.9.3
    ;;
  deb) debian dpkg-dev ;;
  deploy) debian ansible-core binutils debootstrap docker-compose openssh-client ;;
  lint)
    python_tools ruff==0.17.8 "$mypy" "${python_client[@]}"
    python_tools types-grpcio==1.86.1.20261226 types-protobuf==7.37.0.20261227
    conda_tool buf=1.66.0
    ;;
  bench)
    debian default-jdk-headless librabbitmq-client-java nats-server nginx-light rabbitmq-server wrk
    python_tools "$maturin" pika==1.4.4
    conda_tool k6=1.2.3
    ;;
  timings)
    debian busybox-static nginx-light python3-pika sqlite3 swi-prolog-core time
    python_tools oxigraph==0.5.13 "$maturin" "${python_client[@]}"
    ;;
  *) echo "usage: $0 build|test|deb|deploy|lint|bench|timings..." >&2 && exit 2 ;;
  esac
done
