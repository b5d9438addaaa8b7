# Calico with no encapsulation. It tells a router of the pods' addresses, and of those that it gives to Services.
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
bgp:
  asn: 64600
  peers:
    - {address: 192.0.2.1, asn: 64500}
network:
  cni: calico
  calico:
    pools:
      ipv4: {encapsulation: None}
loadBalancer:
  provider: calico
  announce: bgp
  pools:
    - {name: public, addresses: [198.51.100.0/27]}
