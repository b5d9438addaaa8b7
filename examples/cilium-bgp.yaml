# Cilium without a tunnel. The router learns the pods' subnets and the Services' addresses by BGP.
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
    routing: native
    kubeProxyReplacement: true
    loadBalancer: {mode: hybrid, algorithm: maglev}
    bgp: {exportPodCidr: true}
    values: # any other value of the chart
      bpf: {masquerade: true}
loadBalancer:
  provider: cilium
  announce: bgp
  pools:
    - {name: default, addresses: [192.168.31.0/24]}
bgp:
  asn: 64513
  peers:
    - {address: 192.168.1.1, asn: 64512}
