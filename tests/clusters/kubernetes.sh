#!/usr/bin/env bash
# Starts a control plane and applies the recipe. There is no kubelet, so each pod's command runs here.
set -euo pipefail
export HOME=$PWD/kubernetes KUBECONFIG=$PWD/kubernetes/config
mkdir "$HOME"
ip link set lo up
openssl genrsa -out "$HOME/key" 2048
echo "test-token,test,1,system:masters" >"$HOME/tokens"
etcd --data-dir "$HOME/etcd" >"$HOME/etcd.log" 2>&1 &
kube-apiserver --etcd-servers http://127.0.0.1:2379 --bind-address 127.0.0.1 --advertise-address 127.0.0.1 \
  --endpoint-reconciler-type none --cert-dir "$HOME" --token-auth-file "$HOME/tokens" \
  --service-account-key-file "$HOME/key" --service-account-signing-key-file "$HOME/key" \
  --service-account-issuer https://localhost --service-cluster-ip-range 10.0.0.0/24 >"$HOME/api.log" 2>&1 &
kubectl config set-cluster test --server https://127.0.0.1:6443 --certificate-authority "$HOME/apiserver.crt"
kubectl config set-credentials test --token test-token
kubectl config set-context test --cluster test --user test
kubectl config use-context test

eventually() {
  for _ in {1..90}; do
    "$@" && return
    sleep 1
  done
  tail "$HOME"/*.log
  exit 1
}
has_pods() { [[ $(kubectl get pods --output name | wc -l) == "$1" ]]; }
script_of() { kubectl get "$1" --output 'jsonpath={.spec.containers[0].command[2]}'; }
eventually kubectl get --raw /readyz
kube-controller-manager --kubeconfig "$KUBECONFIG" --secure-port 0 --leader-elect=false \
  --controllers job-controller,serviceaccount-controller >"$HOME/controllers.log" 2>&1 &

export BATCH=batch
kubectl apply --validate=strict --filename "$RECIPES/kubernetes/shards.yaml"
eventually has_pods 8
for pod in $(kubectl get pods --output name); do
  index=$(kubectl get "$pod" --output 'jsonpath={.metadata.annotations.batch\.kubernetes\.io/job-completion-index}')
  JOB_COMPLETION_INDEX=$index sh -c "$(script_of "$pod")"
done
kubectl apply --validate=strict --filename "$RECIPES/kubernetes/merge.yaml"
eventually has_pods 9
sh -c "$(script_of "$(kubectl get pods --selector job-name=skillodds-merge --output name)")" || [[ $? == 1 ]]
