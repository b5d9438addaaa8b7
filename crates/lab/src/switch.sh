#!/bin/sh
# switch.sh GATEWAY...: makes this network namespace a switch that routes between the GATEWAYs' subnets.
set -eu

echo 1 >/proc/sys/net/ipv4/ip_forward
echo 1 >/proc/sys/net/ipv6/conf/all/forwarding
echo 0 >/proc/sys/net/ipv6/conf/default/accept_dad

# Left alone, a bridge borrows a port's MAC address, and changes it when that host is powered off.
ip link show br0 >/dev/null 2>&1 || ip link add br0 address 02:77:00:00:00:01 type bridge mcast_snooping 0
ip link set lo up
ip link set br0 up
for gateway; do
  ip address replace "$gateway" dev br0
done
