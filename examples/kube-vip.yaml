# kube-vip holds the API's address and announces Services, both by ARP. The router needs no set-up.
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
  address: 192.168.1.10 # free, on the hosts' network, and outside the DHCP range
  provider: kube-vip
loadBalancer:
  provider: kube-vip
  pools:
    - {name: lan, addresses: [192.168.1.80-192.168.1.90]}
