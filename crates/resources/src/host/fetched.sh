# shellcheck shell=sh
# What a host downloads for itself. It waits, by digest, until a step puts it in place.

fetched=/var/lib/kubewright/fetched
fetched_blobs=$fetched/blobs/sha256

has_digest() { [ "$(sha256sum <"$1")" = "$2  -" ]; }

# fetch WHAT DIGEST CONFIG CA [CONFIG CA]...: tries each request until one gives that content.
fetch() {
  what=$1 digest=$2 findings=
  shift 2
  [ ! -e "$fetched_blobs/$digest" ] || return 0
  for program in curl tar gzip; do
    command -v $program >/dev/null || { echo "it has no $program, which downloading takes" >&2 && return 1; }
  done
  (umask 077 && mkdir -p $fetched_blobs)
  while [ $# -gt 0 ]; do
    printf %s "$2" >$fetched/ca.pem
    if finding=$(printf %s "$1" | curl -q --config - ${2:+--cacert $fetched/ca.pem} --output $fetched/partial -fsSLg \
      --proto =http,https --retry 3 --connect-timeout 15 --speed-time 30 2>&1); then
      if has_digest $fetched/partial "$digest"; then
        sync $fetched/partial
        mv $fetched/partial "$fetched_blobs/$digest"
        return
      fi
      finding="what came is not sha256:$digest"
    fi
    findings="$findings; $(printf '%s\n' "$finding" | tail -n 1)"
    shift 2
  done
  echo "cannot download $what:${findings#;}" >&2
  return 1
}

# unpack DIGEST NAME DIGEST [NAME DIGEST]...: takes programs from an archive that has been fetched.
unpack() {
  rm -rf $fetched/unpacked
  mkdir $fetched/unpacked
  tar -xf "$fetched_blobs/$1" -C $fetched/unpacked
  shift
  while [ $# -gt 0 ]; do
    for file in $fetched/unpacked/"$1" "$fetched"/unpacked/*/"$1" "$fetched"/unpacked/*/*/"$1"; do
      if [ -f "$file" ] && has_digest "$file" "$2"; then sync "$file" && mv "$file" "$fetched_blobs/$2"; fi
    done
    shift 2
  done
  rm -rf $fetched/unpacked
}

list_fetched() { [ ! -d $fetched_blobs ] || ls $fetched_blobs; }

discard_fetched() {
  rm -rf $fetched
  rmdir ${fetched%/*} 2>/dev/null || :
}

# from_fetched DIGEST COMMAND...: runs COMMAND with that content as its input.
from_fetched() {
  content=$fetched_blobs/$1
  shift
  "$@" <"$content"
}

# with_layers PATHS COMMAND...: runs COMMAND on the archive that is the input, with these fetched members added.
with_layers() {
  layers=$1
  shift
  # An archive ends with two empty blocks.
  # shellcheck disable=SC2086
  { tar -c -b 1 -f - -C $fetched $layers </dev/null | head -c -1024 && cat; } | "$@"
}
