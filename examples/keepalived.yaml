# Three control-plane hosts that share an address by keepalived, and a worker, all on one segment.
apiVersion: kubewright/v1
name: home
kubernetes:
  distribution: kubeadm
ssh:
  user: ops
hosts:
  - {address: 192.168.1.11, role: control-plane}
  - {address: 192.168.1.12, role: control-plane}
  - {address: 192.168.1.13, role: control-plane}
  - {address: 192.168.1.21, role: worker, labels: {disk: ssd}}
api:
  address: 192.168.1.10 # free, and outside the DHCP range
