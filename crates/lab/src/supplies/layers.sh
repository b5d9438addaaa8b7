#!/bin/sh
# layers.sh FOLDER: cuts image layers, FOLDER/layers/NAME.tar, from the packages unpacked in FOLDER.
# A layer holds some programs and the libraries that they need and the layers below it lack.
set -eu
umask 022
cd "$1"
mkdir layers
loader=$(cd debian && ls usr/lib/*/ld-linux-*.so.*)
lib=${loader%/*}

# layer NAME BELOW...: starts a layer.
layer() {
  top=layers/$1
  shift
  below=$*
  mkdir -p "$top/usr/bin" "$top/$lib"
}

# copy PATH...: adds files of Debian's, unless a layer below has them.
copy() {
  for path; do
    for lower in $below; do
      [ ! -e "layers/$lower/$path" ] || continue 2
    done
    mkdir -p "$top/${path%/*}"
    cp -RL "debian/$path" "$top/$path"
  done
}

# libraries PATH...: adds what the dynamic loader needs for files of Debian's.
libraries() {
  for file; do
    needed=$(chroot debian "/$loader" --list "/$file")
    for library in $(echo "$needed" | awk '$2 == "=>" && $1 !~ /ld-linux/ { print $1 }'); do
      copy "$lib/$library"
    done
  done
}

# programs PATH...: adds programs of Debian's as /usr/bin/NAME.
programs() {
  for program; do
    cp -L "debian/$program" "$top/usr/bin/"
    libraries "$program"
  done
}

layer base
mkdir -p "$top/etc" "$top/run" "$top/root" "$top/var/lib" "$top/usr/lib64"
mkdir -m 1777 "$top/tmp"
ln -s ../run "$top/var/run"
for link in bin:bin sbin:bin lib:lib lib64:lib64; do ln -s "usr/${link#*:}" "$top/${link%:*}"; done
ln -s bin "$top/usr/sbin"
ln -s "/$loader" "$top/usr/lib64/"
ln -s "/$loader" "$top/usr/lib/"
copy "$loader" "$lib/libc.so.6" "$lib/libresolv.so.2"
printf 'root:x:0:0::/root:/bin/sh\nnobody:x:65534:65534::/:/bin/false\n' >"$top/etc/passwd"
printf 'root:x:0:\nnogroup:x:65534:\n' >"$top/etc/group"
echo 'hosts: files dns' >"$top/etc/nsswitch.conf"

layer pause
cp debian/usr/bin/catatonit "$top/catatonit"
# `kubeadm upgrade` runs `pause -v`, and expects it to end.
printf '#!/usr/bin/sh\n[ $# != 0 ] || exec /catatonit -P\n' >"$top/pause"
chmod 755 "$top/pause"

layer coredns
cp conda/bin/coredns "$top/coredns"

for name in kube-apiserver kube-controller-manager kube-scheduler kube-proxy; do
  layer "$name" base
  install -D "conda/bin/$name" "$top/usr/local/bin/$name"
done

layer etcd base
programs usr/bin/etcd usr/bin/etcdctl usr/bin/etcdutl
mkdir -p "$top/usr/local/bin"
mv "$top"/usr/bin/etcd* "$top/usr/local/bin/"

layer netfilter base
programs usr/sbin/xtables-nft-multi usr/sbin/nft usr/sbin/conntrack
copy "$lib/libm.so.6" "$lib/xtables" etc/protocols
for tool in iptables iptables-save iptables-restore ip6tables ip6tables-save ip6tables-restore; do
  ln -s xtables-nft-multi "$top/usr/bin/$tool"
done

layer busybox base
programs usr/bin/busybox
for applet in $(chroot debian /usr/bin/busybox --list); do
  [ "$applet" = busybox ] || ln -s busybox "$top/usr/bin/$applet"
done

layer tls base
copy "$lib/libssl.so.3" "$lib/libcrypt.so.1" "$lib/libpcre2-8.so.0" "$lib/libm.so.6"
libraries "$lib/libssl.so.3"

layer keepalived base tls
programs usr/sbin/keepalived
copy etc/keepalived/keepalived.config-opts

layer haproxy base tls
programs usr/sbin/haproxy

for top in layers/*/; do
  tar --create --file "${top%/}.tar" --directory "$top" --sort=name --mtime=@0 --owner=0 --group=0 --numeric-owner .
done
