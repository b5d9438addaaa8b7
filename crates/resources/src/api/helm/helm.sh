# shellcheck shell=sh
# Runs Helm on one release. Follows put.sh.

# open_release PROGRAM KUBECONFIG NAMESPACE NAME: Helm gets a home in memory, which goes when the script ends.
open_release() {
  program=$1 kubeconfig=$2 namespace=$3 name=$4
  scratch=$(mktemp -d /run/kubewright.XXXXXX)
  trap 'rm -rf "$scratch"' EXIT
}

run_helm() {
  quietly env -i PATH="$PATH" HOME="$scratch" TMPDIR="$scratch" \
    "$program" --kubeconfig "$kubeconfig" --namespace "$namespace" "$@" || {
    echo "helm could not $1 the release $namespace/$name" >&2
    return 1
  }
}

# install_release CHART_DIGEST DESCRIPTION VALUES, with the chart as input
install_release() {
  cat >"$scratch/chart.tgz"
  if [ "$(sha256sum <"$scratch/chart.tgz")" != "$1  -" ]; then
    echo "the chart of $name did not arrive whole" >&2
    return 1
  fi
  # Without --reset-values, an upgrade that has no values keeps the old ones.
  printf %s "$3" | run_helm upgrade "$name" "$scratch/chart.tgz" --install --values - --reset-values \
    --description "$2" --create-namespace --server-side=true --force-conflicts --take-ownership --hide-notes
}

uninstall_release() { run_helm uninstall "$name" --ignore-not-found; }
