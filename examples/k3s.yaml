# k3s with three servers on embedded etcd, its own Flannel and servicelb, and no Traefik.
apiVersion: kubewright/v1
name: home
kubernetes:
  distribution: k3s
  version: v1.36.2+k3s1
  k3s:
    disable: [traefik]
    serverArgs: {etcd-expose-metrics: true}
hosts:
  - {address: 192.0.2.11, role: control-plane}
  - {address: 192.0.2.12, role: control-plane}
  - {address: 192.0.2.13, role: control-plane}
  - {address: 192.0.2.21, role: worker}
api:
  address: 192.0.2.10
  provider: kube-vip
