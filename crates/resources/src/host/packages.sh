# shellcheck shell=sh
# OS packages, through whichever manager the host has.

# Sets `manager`, to nothing where there is none.
find_manager() {
  for manager in apt-get dnf zypper pacman; do
    if command -v $manager >/dev/null; then return; fi
  done
  manager=
}

# Sets `packages` to what brings the program that NAME stands for. Any other name is a package's own.
locate_packages() {
  find_manager
  case $manager/$1 in
  apt-get/docker) packages=docker.io && ! apt-cache show docker-cli >/dev/null 2>&1 || packages='docker.io docker-cli' ;;
  dnf/docker) packages=moby-engine ;;
  dnf/conntrack | zypper/conntrack | pacman/conntrack) packages=conntrack-tools ;;
  *) packages=$1 ;;
  esac
}

# has_package NAME
has_package() {
  case $1 in
  nftables) command -v nft ;;
  docker) command -v dockerd ;;
  *) command -v "$1" || is_installed "$1" ;;
  esac >/dev/null 2>&1
}

is_installed() {
  find_manager
  case $manager in
  apt-get) dpkg-query -W -f '${db:Status-Status}\n' "$1" | grep -qx installed ;;
  pacman) pacman -T "$1" ;;
  *) rpm -q "$1" || rpm -q --whatprovides "$1" ;;
  esac
}

# Exports the proxy of the cluster file, or else the host's own.
use_proxy() {
  set -- /etc/kubewright/proxy.env /etc/environment
  [ -f "$1" ] || shift
  while IFS='=' read -r name value; do
    value=${value#[\"\']}
    [ -z "$name" ] || export "$name=${value%[\"\']}"
  done <<VARIABLES
$(grep -siE '^(https?|no)_proxy=' "$1")
VARIABLES
}

# patiently COMMAND...: tries again, for up to ten minutes, while another program holds the package manager's lock.
patiently() {
  give_up=$(($(date +%s) + 600))
  until output=$("$@" 2>&1 </dev/null); do
    case $output in
    *"Could not get lock"* | *"Unable to lock"* | *"lock was locked"* | *"unable to lock database"* | \
      *"management is locked"* | *"create transaction lock"*)
      if [ "$(date +%s)" -lt $give_up ]; then
        sleep 1
        continue
      fi
      ;;
    esac
    printf '%s\n' "$output" >&2
    return 1
  done
}

# with_dpkg COMMAND...: dpkg runs scripts from its own folder. Where that is `noexec`, it is not so for this command alone.
with_dpkg() {
  if findmnt -n -o OPTIONS -T /var/lib/dpkg | tail -n 1 | grep -qw noexec; then
    # shellcheck disable=SC2016 # The inner shell expands these.
    set -- unshare --mount sh -ec 'mount --bind "$0" "$0"; mount -o remount,bind,exec "$0"; exec "$@"' /var/lib/dpkg "$@"
  fi
  "$@"
}

# shellcheck disable=SC2086 # `packages` is a list of words.
put_package() (
  use_proxy
  export DEBIAN_FRONTEND=noninteractive NEEDRESTART_SUSPEND=1
  find_manager
  # One broken source must not keep a package from coming from another.
  [ "$manager" != apt-get ] || patiently apt-get -q update 2>/dev/null || :
  locate_packages "$1"
  case $manager in
  apt-get)
    patiently with_dpkg apt-get -q -y --no-remove --no-install-recommends \
      -o Dpkg::Use-Pty=0 -o Dpkg::Options::=--force-confold install $packages
    ;;
  dnf) patiently dnf -q -y --setopt=install_weak_deps=False install $packages ;;
  zypper) patiently zypper -q -n install --no-recommends $packages ;;
  *) patiently pacman -S --noconfirm --needed $packages ;;
  esac
)

# Each of these refuses if another package has come to need this one.
# shellcheck disable=SC2046,SC2086 # `packages` is a list of words.
undo_package() {
  locate_packages "$1"
  case $manager in
  apt-get) patiently with_dpkg dpkg --remove $packages ;;
  pacman) patiently pacman -R --noconfirm $packages ;;
  *) patiently rpm --erase $(rpm -q $packages | grep -v ' ' || rpm -q --whatprovides $packages) ;;
  esac 2>/dev/null || :
}

# foresee_package NAME fresh|stored: says why it can't be installed, where that can be known without changing the host.
# With `fresh`, the mirrors may be asked.
# shellcheck disable=SC2086 # `packages` is a list of words.
foresee_package() (
  use_proxy
  locate_packages "$1"
  if [ -z "$manager" ]; then
    echo "there is no apt-get, dnf, zypper or pacman"
  elif [ ! -w /usr ]; then
    echo "/usr is read-only"
  elif [ "$manager" = pacman ]; then
    pacman -Sp $packages 2>&1 >/dev/null | tail -n 1
  elif [ "$manager" = apt-get ]; then
    set -- "$2" -qq -o Dir::Cache::pkgcache= -o Dir::Cache::srcpkgcache= -o Dir::Log::Planner= -o Acquire::Languages=none
    knowledge=$1
    shift
    ! apt-get "$@" --simulate --no-remove install $packages >/dev/null 2>&1 || return 0
    [ "$knowledge" = fresh ] || return 0
    lists=$(mktemp -d)
    set -- "$@" -o "Dir::State::lists=$lists"
    updating=$(timeout 90 apt-get "$@" -o APT::Sandbox::User=root -o Acquire::Retries=0 update 2>&1) || :
    found=$(apt-get "$@" --simulate --no-remove install $packages 2>&1) ||
      printf '%s\n' "$found" "$updating" | grep '^[EW]:' | head -n 3 | tr '\n' ' '
    rm -rf "$lists"
  fi
)
