#!/usr/bin/env bash
# Puts the programs that these tests need into FOLDER/bin, unless they are on the PATH.
set -euo pipefail
tools=$(realpath -m "${1:?usage: install-tools.sh FOLDER}")
mkdir -p "$tools/bin"
PATH=$tools/bin:$PATH

have() { for program; do command -v "$program" >/dev/null || return 1; done; }
as_root() { if ((EUID)); then sudo "$@"; else "$@"; fi; }
need() { have "$1" || { echo "$0: install $1, or put $2 on the PATH" >&2; exit 1; }; }

if ! have systemd-analyze; then
    need apt-get systemd-analyze
    as_root apt-get update -qq
    as_root apt-get install -qq --yes --no-install-recommends systemd
fi

# Unpacked and not installed, because the package would start a service.
if ! have prometheus promtool; then
    need apt-get "prometheus and promtool"
    download() { (cd "$tools" && apt-get download -qq prometheus); }
    download || { as_root apt-get update -qq && download; }
    dpkg --extract "$tools"/prometheus_*.deb "$tools/debian"
    rm "$tools"/prometheus_*.deb
    ln -sf "$tools"/debian/usr/bin/{prometheus,promtool} "$tools/bin"
fi

if ! have etcd kube-apiserver kube-controller-manager kubectl; then
    need micromamba "etcd, kube-apiserver, kube-controller-manager and kubectl"
    micromamba create --quiet --yes --prefix "$tools/conda" --override-channels \
        --channel conda-forge etcd=3.4.16 kubernetes-server=1.34.3 kubernetes-client=1.34.3
    ln -sf "$tools"/conda/bin/{etcd,kube-apiserver,kube-controller-manager,kubectl} "$tools/bin"
fi
