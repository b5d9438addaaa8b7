# kube-proxy in nftables mode, which needs Linux 5.13 or later.
apiVersion: kubewright/v1
name: home
kubernetes:
  distribution: kubeadm
hosts:
  - {address: 192.168.1.11, role: control-plane}
  - {address: 192.168.1.12, role: control-plane}
  - {address: 192.168.1.13, role: control-plane}
  - {address: 192.168.1.21, role: worker}
api:
  address: 192.168.1.10
network:
  kubeProxy:
    mode: nftables
    config:
      nodePortAddresses: [0.0.0.0/0] # this mode serves node ports only on the node's own address by default
