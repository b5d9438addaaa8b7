# Calico with its eBPF data plane, which takes the place of kube-proxy.
apiVersion: kubewright/v1
name: example
kubernetes:
  distribution: kubeadm
hosts:
  - {address: 192.0.2.11, role: control-plane}
  - {address: 192.0.2.12, role: control-plane}
  - {address: 192.0.2.13, role: control-plane}
  - {address: 192.0.2.21, role: worker}
api:
  address: 192.0.2.10
  provider: keepalived
network:
  cni: calico
  calico:
    dataplane: ebpf # leave this out for iptables
