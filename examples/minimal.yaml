# One machine, which also runs the workloads. `address` is whatever `ssh` takes.
apiVersion: kubewright/v1
name: home
kubernetes:
  distribution: kubeadm
hosts:
  - {address: 192.168.1.11, role: control-plane}
