#!/usr/bin/env bash
# Installs the programs that `npm run test:live` starts. For Debian and its relatives; starts no service.
set -euo pipefail

debian_packages=(
  bubblewrap
  busybox-static
  chromium
  firefox-esr
  git
  mariadb-server
  nginx
  openssl
  podman
  postgresql
  prometheus
  prometheus-alertmanager
  prometheus-node-exporter
  redis-server
  runc
)

# What Debian lacks. These go to $ONCALL_LIVE_TOOLS, where tests/live/support/programs.ts looks too.
conda_packages=(
  etcd
  jaeger-all-in-one
  kubernetes-client
  kubernetes-server
  opensearch
  uv
)

prefix=${ONCALL_LIVE_TOOLS:-$HOME/.cache/oncall-harness/live-tools}

install_debian() {
  local missing=() package
  for package in "${debian_packages[@]}"; do
    [[ $(dpkg-query -W -f '${Status}' "$package" 2>/dev/null) == *"ok installed" ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0

  local as_root=()
  ((EUID == 0)) || as_root=(sudo)
  "${as_root[@]}" bash -euo pipefail -s -- "${missing[@]}" <<'AS_ROOT'
# Debian starts a service as it installs it, unless this file says no. One that exists is put back afterwards.
policy=/usr/sbin/policy-rc.d
saved=$(mktemp -d)
[[ ! -e $policy && ! -L $policy ]] || mv "$policy" "$saved/policy"
trap 'rm -f "$policy"; [[ -z $(ls "$saved") ]] || mv "$saved/policy" "$policy"; rmdir "$saved"' EXIT
printf '#!/bin/sh\nexit 101\n' >"$policy"
chmod +x "$policy"

export DEBIAN_FRONTEND=noninteractive
apt-get update -qq </dev/null
apt-get install -y -qq --no-install-recommends -o DPkg::Lock::Timeout=300 "$@" </dev/null
AS_ROOT
}

install_conda() {
  local missing=() package
  for package in "${conda_packages[@]}"; do
    compgen -G "$prefix/conda-meta/$package-[0-9]*.json" >/dev/null || missing+=("$package")
  done
  ((${#missing[@]})) || return 0

  if ! command -v micromamba >/dev/null; then
    echo "Install micromamba first. It is needed for: ${missing[*]}" >&2
    exit 1
  fi
  local verb=create
  [[ ! -d $prefix/conda-meta ]] || verb=install
  micromamba "$verb" -y -q -p "$prefix" --override-channels -c conda-forge "${missing[@]}"
}

install_debian
install_conda

# The MCP servers, from their makers, in the versions that config/presets/ starts.
npm install --global --prefix "$prefix" --no-audit --no-fund --loglevel=error kubernetes-mcp-server@0.0.67
UV_TOOL_DIR=$prefix/uv-tools UV_TOOL_BIN_DIR=$prefix/bin "$prefix/bin/uv" tool install -q mcp-grafana==2.1.1

# A Python caller of the service's messages route.
[[ -d $prefix/langchain ]] || "$prefix/bin/uv" venv -q "$prefix/langchain"
"$prefix/bin/uv" pip install -q --python "$prefix/langchain" "langchain-core>=1,<2"
printf '#!/bin/sh\nexec "%s" "$@"\n' "$prefix/langchain/bin/python" >"$prefix/bin/langchain-python"
chmod +x "$prefix/bin/langchain-python"
