# MetalLB announces Services to a router, which spreads their traffic over the workers.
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
loadBalancer:
  provider: metallb
  announce: bgp
  # For IPv6 by BGP, add `metallb: {mode: frr-k8s}`.
  pools:
    - {name: routed, addresses: [192.168.9.0/24], avoidBuggyIPs: true}
bgp:
  asn: 64513
  peers:
    # For a session with a password, add `password: {env: BGP_PASSWORD}`.
    - {address: 192.168.1.1, asn: 64512}
