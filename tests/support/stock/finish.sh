#!/bin/sh
# finish.sh NODES IMAGE: the finish line, on a control-plane host. Every node is Ready, and a new pod reaches a Service
# by its name.
set -eu
export KUBECONFIG=/etc/kubernetes/admin.conf
service=kubernetes.default.svc.cluster.local.
pod=finish-$$

until [ "$(kubectl get nodes --no-headers | grep -c ' Ready ')" = "$1" ]; do sleep 0.2; done
until kubectl run $pod --image "$2" --restart Never --overrides '{"spec": {"tolerations": [{"operator": "Exists"}]}}' \
  -- sh -c "until timeout 1 nc $service 443 </dev/null; do sleep 0.1; done"; do sleep 0.2; done
kubectl wait --for 'jsonpath={.status.phase}=Succeeded' --timeout 5m pod/$pod
