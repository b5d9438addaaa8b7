# The settings of Kubernetes's own programs: an audit log, single sign-on, and a worker for many pods.
apiVersion: kubewright/v1
name: office
kubernetes:
  distribution: kubeadm
  featureGates: {ImageVolume: true}
hosts:
  - {address: 192.0.2.11, role: control-plane}
  - {address: 192.0.2.21, role: worker, labels: {tier: system}, kubelet: {config: {maxPods: 200}}}
controlPlane:
  sans: [k8s.example.com]
  apiServer:
    args:
      audit-policy-file: /etc/kubernetes/audit/policy.yaml
      audit-log-path: /var/log/kubernetes/audit.log
      audit-log-maxage: 30
      enable-admission-plugins: DenyServiceExternalIPs
    files:
      - path: /etc/kubernetes/audit/policy.yaml
        text: |
          apiVersion: audit.k8s.io/v1
          kind: Policy
          rules: [{level: Metadata}]
    volumes: [{path: /var/log/kubernetes, writable: true}]
  scheduler:
    args: {profiling: false}
  etcd:
    args: {quota-backend-bytes: 4294967296}
  oidc: {issuerUrl: "https://login.example.com", clientId: kubernetes, groupsClaim: groups, groupsPrefix: "sso:"}
kubelet:
  config:
    systemReserved: {memory: 500Mi}
network:
  nodePorts: 20000-22767
dns:
  domain: office.internal
  nodeSelector: {tier: system}
