# shellcheck shell=sh
# What the tarball and the .deb have in common.

# begin [BINARY]: builds the program unless one is given, and goes to the repository's root.
# Sets `binary`, `version`, `scratch`, and `packages`, the folder for the results.
begin() {
  [ $# -le 1 ] || { echo "usage: $0 [BINARY]" >&2 && exit 2; }
  binary=${1-}
  case $binary in '' | /*) ;; *) binary=$PWD/$binary ;; esac
  cd "$(dirname "$0")/.." || exit
  target=${CARGO_TARGET_DIR:-target}
  if [ -z "$binary" ]; then
    PATH=${CARGO_HOME:-$HOME/.cargo}/bin:$PATH cargo build --release --locked
    binary=$target/release/kubewright
  fi
  version=$("$binary" --version)
  version=${version#kubewright }
  umask 022
  packages=$target/packages
  mkdir -p "$packages"
  scratch=$(mktemp -d)
  trap 'rm -rf "$scratch"' EXIT
}

# stage PREFIX ZSH_FOLDER: lays everything out as below /usr.
stage() {
  share=$1/share
  mkdir -p "$1/bin" "$share/man/man1" "$share/doc/kubewright" \
    "$share/bash-completion/completions" "$share/fish/vendor_completions.d" "$share/zsh/$2"
  install -m 755 "$binary" "$1/bin/kubewright"
  "$binary" man "$share/man/man1" >/dev/null
  "$binary" completions bash >"$share/bash-completion/completions/kubewright"
  "$binary" completions fish >"$share/fish/vendor_completions.d/kubewright.fish"
  "$binary" completions zsh >"$share/zsh/$2/_kubewright"
  cp -R README.md LICENSE docs examples "$share/doc/kubewright/"
  chmod -R u=rwX,go=rX "$1"
}
