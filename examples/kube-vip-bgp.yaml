# kube-vip announces the API's address and Services to a router, so neither need be on the hosts' network.
# The router must accept a session from each host before the first `apply`.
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
  address: 192.168.8.1
  provider: kube-vip
  announce: bgp
loadBalancer:
  provider: kube-vip
  announce: bgp
  pools:
    - {name: routed, addresses: [192.168.9.0/24]}
bgp:
  asn: 64513
  peers:
    - {address: 192.168.1.1, asn: 64512}
