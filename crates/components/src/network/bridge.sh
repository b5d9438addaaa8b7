#!/bin/sh
# Written by Kubewright. Keeps this host's pods connected to the rest of the cluster.
set -eu

# hook TABLE CHAIN: makes an empty chain of ours, which CHAIN jumps to.
hook() {
  "$tool" -w -t "$1" -N KUBEWRIGHT-PODS 2>/dev/null || "$tool" -w -t "$1" -F KUBEWRIGHT-PODS
  "$tool" -w -t "$1" -C "$2" -j KUBEWRIGHT-PODS 2>/dev/null || "$tool" -w -t "$1" -A "$2" -j KUBEWRIGHT-PODS
}

# rules POD_NETWORK...: pods keep their addresses among themselves, and take the host's to anywhere else.
rules() {
  for pods; do
    case $pods in
    *:*) tool=ip6tables multicast=ff00::/8 ;;
    *) tool=iptables multicast=224.0.0.0/4 ;;
    esac
    hook nat POSTROUTING
    "$tool" -w -t nat -A KUBEWRIGHT-PODS -d "$multicast" -j RETURN
    "$tool" -w -t nat -A KUBEWRIGHT-PODS -s "$pods" ! -d "$pods" -j MASQUERADE
    hook filter FORWARD
    "$tool" -w -A KUBEWRIGHT-PODS -s "$pods" -j ACCEPT
    "$tool" -w -A KUBEWRIGHT-PODS -d "$pods" -j ACCEPT
  done
}

# fence SERVICE_NETWORK...: refuses what kube-proxy has not redirected. A pod that starts before it would otherwise wait
# half a minute for an answer.
fence() {
  for services; do
    case $services in *:*) tool=ip6tables ;; *) tool=iptables ;; esac
    "$tool" -w -I KUBEWRIGHT-PODS -d "$services" -j REJECT
  done
}

# routes FILE: the kernel and network managers drop routes when a link is reset, so they are put back.
routes() {
  { echo start && exec ip -o monitor link address route; } | while read -r event; do
    case $event in
    *veth* | *cni0*) ;;
    start | Deleted* | *"state UP"* | *" inet"*) ip -force -batch "$1" || : ;;
    esac
  done
}

"$@"
