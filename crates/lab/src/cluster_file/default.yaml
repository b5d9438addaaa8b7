apiVersion: kubewright/v1
name: lab
kubernetes:
  distribution: kubeadm
  version: v1.34.3
ssh:
  user: ops
hosts:
  - {address: 10.77.0.11, role: control-plane}
  - {address: 10.77.0.12, role: control-plane}
  - {address: 10.77.0.13, role: control-plane}
  - {address: 10.77.0.21, role: worker}
api:
  address: 10.77.0.10
  provider: keepalived
network:
  cni: bridge
