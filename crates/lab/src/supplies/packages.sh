#!/bin/sh
# packages.sh FOLDER VERSION HELM: unpacks Debian's packages into FOLDER/debian and conda-forge's, with
# Kubernetes VERSION and Helm HELM, into FOLDER/conda. FOLDER/packages lists the file name of each.
set -eu
umask 022
cd "$1"

micromamba create --yes --always-copy --prefix "$PWD/conda" --override-channels --channel conda-forge \
  "kubernetes-server==$2" "kubernetes-client==$2" "kubernetes-helm==$3" coredns==1.8.4

# The hook's "$1" is the new root, and is expanded by the hook's own shell.
# shellcheck disable=SC2016
mmdebstrap --quiet --variant=extract --format=directory \
  --include=containerd,runc,containernetworking-plugins,etcd-server,etcd-client \
  --include=keepalived,haproxy,busybox,catatonit,iptables,nftables,conntrack,netbase \
  --extract-hook='ls "$1/var/cache/apt/archives" >"$1/packages"' \
  trixie debian

{
  cat debian/packages
  ls conda/conda-meta
} >packages

# Extraction runs no maintainer scripts, which would make these links.
for folder in bin sbin lib lib64; do
  [ -e "debian/$folder" ] || ln -s "usr/$folder" "debian/$folder"
done

command -v strip >/dev/null || exit 0
for program in conda/bin/* debian/usr/bin/containerd* debian/usr/bin/ctr debian/usr/bin/etcd* \
  debian/usr/sbin/runc debian/usr/lib/cni/*; do
  if readelf --sections "$program" 2>/dev/null | grep -qF .symtab; then strip "$program"; fi
done
