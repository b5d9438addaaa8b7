# Flannel over VXLAN, with IPv4 and IPv6. Each host needs both families on the interface that holds its address.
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
  cni: flannel
  pods: [10.244.0.0/16, "fd00:244::/56"]
  services: [10.96.0.0/16, "fd00:96::/112"]
