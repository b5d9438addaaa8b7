# Without this file, the cluster's Secrets can't be read, not even from a snapshot.
apiVersion: apiserver.config.k8s.io/v1
kind: EncryptionConfiguration
resources:
  - resources: [secrets]
    providers:
      - secretbox: {keys: [{name: first, secret: "KEY"}]}
      - identity: {}
