# Your own manifests and charts, installed in order after everything else.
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
addons:
  - name: limits
    manifest: addons/limits.yaml # relative to this file
    namespace: shop # made if it is missing
  # - name: shop
  #   chart: shop-1.0.0.tgz # or a URL, with `sha256`
  #   namespace: shop
  #   values: {replicaCount: 2}
