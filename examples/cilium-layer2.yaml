# Cilium does it all: the pod network, kube-proxy's work, and Services' addresses on the hosts' segment.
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
  cni: cilium
  cilium:
    kubeProxyReplacement: true
    hubble: {relay: true, ui: true}
loadBalancer:
  provider: cilium
  pools:
    - {name: default, addresses: [192.168.1.80-192.168.1.90]} # outside the router's DHCP range
