# MetalLB gives Services addresses on the hosts' own network. The router needs no set-up.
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
  pools:
    - {name: lan, addresses: [192.168.1.80-192.168.1.90]}
    # Only for Services with the annotation `metallb.io/address-pool: ingress`.
    - {name: ingress, addresses: [192.168.1.99], autoAssign: false}
