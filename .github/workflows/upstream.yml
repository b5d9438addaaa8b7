# Builds lab clusters from upstream's real programs, images, manifests and charts.
name: Upstream

on:
  workflow_dispatch:
  schedule:
    - cron: "17 3 * * 1"

permissions:
  contents: read

jobs:
  build:
    runs-on: ubuntu-24.04
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v4
        with: {persist-credentials: false}
      - run: scripts/install-deps
      - run: cargo build --release --locked
      - uses: actions/upload-artifact@v4
        with: {name: kubewright, path: target/release/kubewright, retention-days: 3}

  lab:
    name: ${{ matrix.distribution }} ${{ matrix.network }}
    needs: build
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        distribution: [kubeadm, k3s]
        # The CNI, the load balancer, and what holds the API's address.
        network:
          - bridge metallb keepalived
          - flannel kube-vip kube-vip
          - calico metallb kube-vip
          - calico calico keepalived
          - cilium cilium keepalived
          - flannel servicelb keepalived
        exclude:
          - {distribution: kubeadm, network: flannel servicelb keepalived}
    steps:
      - uses: actions/checkout@v4
        with: {persist-credentials: false}
      - uses: actions/download-artifact@v4
        with: {name: kubewright}
      - name: Install the lab's tools
        run: |
          sudo install kubewright /usr/local/bin/
          sudo apt-get update -qq
          sudo apt-get install -qq --no-install-recommends bird2 debian-archive-keyring mmdebstrap
      - name: Give the hosts what they cannot give themselves
        run: |
          sudo swapoff --all
          sudo modprobe --all overlay br_netfilter vxlan ipip ip_set nf_tables nf_conntrack xt_socket sch_ingress cls_bpf
          sudo sysctl fs.inotify.max_user_instances=1024 fs.inotify.max_user_watches=524288
          # Four hosts' images need the room.
          sudo rm -rf /usr/local/lib/android /usr/share/dotnet /opt/hostedtoolcache
      - name: Pack, build, verify and reset
        run: sudo scripts/try-upstream ${{ matrix.distribution }} ${{ matrix.network }}
      - name: Gather logs
        if: failure()
        run: sudo kubewright lab run -- kubewright support "$PWD/support.tar.gz" && sudo chown "$USER" support.tar.gz
      - uses: actions/upload-artifact@v4
        if: failure()
        with:
          name: support-${{ strategy.job-index }}
          path: support.tar.gz
