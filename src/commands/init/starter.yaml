# Three control-plane hosts survive the loss of one. A single host works too.
hosts:
  - {address: 192.0.2.11, role: control-plane}
  - {address: 192.0.2.12, role: control-plane}
  - {address: 192.0.2.13, role: control-plane}
  - {address: 192.0.2.21, role: worker}

# The control-plane hosts share this address. Choose a free one in their
# network, outside the DHCP range.
api:
  address: 192.0.2.10

# The CNI and the networks can't be changed later.
# network:
#   cni: flannel  # or bridge, calico, cilium, none
#   pods: 10.244.0.0/16
#   services: 10.96.0.0/16

# Addresses for Services of type LoadBalancer.
# loadBalancer:
#   provider: metallb
#   pools:
#     - {name: default, addresses: [192.0.2.80-192.0.2.89]}
