# Multus beside Flannel. A pod gets a second interface on the hosts' own segment with this annotation:
#   k8s.v1.cni.cncf.io/networks: '[{"name": "lan", "ips": ["192.0.2.100/24"]}]'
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
network:
  cni: flannel
  multus:
    enabled: true
    networks:
      - name: lan
        config:
          type: macvlan
          master: eth0 # the interface's name on the hosts
          capabilities: {ips: true}
          ipam: {type: static}
