//! The runc configuration that makes a container behave as a host.

use std::path::Path;

use serde_json::{Value, json};

use crate::layout::Machine;

/// What systemd, a container runtime and kubelet need. `SYS_MODULE`, `SYS_TIME`, `SYS_RAWIO` and `SYS_RESOURCE` would
/// reach the machine itself.
const CAPABILITIES: &str = "CHOWN DAC_OVERRIDE DAC_READ_SEARCH FOWNER FSETID KILL SETGID SETUID SETPCAP \
    LINUX_IMMUTABLE NET_BIND_SERVICE NET_BROADCAST NET_ADMIN NET_RAW IPC_LOCK IPC_OWNER SYS_CHROOT SYS_PTRACE \
    SYS_ADMIN SYS_BOOT SYS_NICE SYS_TTY_CONFIG MKNOD LEASE AUDIT_WRITE SETFCAP SYSLOG PERFMON BPF";

/// System calls that change the machine's swap, kernel or clock.
const FORBIDDEN: &str = "swapon swapoff init_module finit_module delete_module kexec_load kexec_file_load \
    settimeofday stime clock_settime clock_settime64";

/// The contents of `config.json` for `machine`, whose files are in `folder`.
pub(super) fn config(machine: &Machine, folder: &Path, cgroup: &str) -> Value {
    let capabilities: Vec<_> = CAPABILITIES.split(' ').map(|name| format!("CAP_{name}")).collect();
    let mount = |destination: &str, kind: &str, options: &[&str]| json!({"destination": destination, "type": kind, "source": kind, "options": options});
    let namespaces = ["pid", "ipc", "uts", "mount", "cgroup", "network"].map(|kind| json!({"type": kind}));
    json!({
        "ociVersion": "1.0.2",
        "hostname": machine.name,
        "root": {"path": "rootfs"},
        "mounts": [
            mount("/proc", "proc", &[]),
            mount("/dev", "tmpfs", &["mode=755"]),
            mount("/dev/pts", "devpts", &["newinstance", "ptmxmode=0666", "mode=0620", "gid=5"]),
            mount("/dev/shm", "tmpfs", &["mode=1777"]),
            mount("/dev/mqueue", "mqueue", &[]),
            mount("/sys", "sysfs", &["ro"]),
            mount("/sys/fs/cgroup", "cgroup", &["rw"]),
            mount("/run", "tmpfs", &["mode=755"]),
            {"destination": "/var", "type": "bind", "source": folder.join("var"), "options": ["bind", "rw"]},
            {"destination": "/dev/power", "type": "bind", "source": folder.join(super::POWER), "options": ["bind", "rw"]},
        ],
        "process": {
            "user": {"uid": 0, "gid": 0},
            "cwd": "/",
            "args": ["/bin/sh", "-c", include_str!("init.sh"), "init", machine.interface, ip_commands(machine)],
            "env": ["container=kubewright-lab", "PATH=/usr/sbin:/usr/bin"],
            "capabilities": {"bounding": capabilities, "effective": capabilities, "permitted": capabilities},
        },
        "linux": {
            // A relative path keeps the host within the caller's resource limits.
            "cgroupsPath": cgroup,
            "resources": {"devices": [{"allow": true, "access": "rwm"}]},
            "namespaces": namespaces,
            "readonlyPaths": ["/proc/sysrq-trigger", "/proc/irq", "/proc/bus"],
            "seccomp": {
                "defaultAction": "SCMP_ACT_ALLOW",
                "syscalls": [{"names": FORBIDDEN.split(' ').collect::<Vec<_>>(), "action": "SCMP_ACT_ERRNO"}],
            },
        },
    })
}

/// The input of the `ip -batch` that sets up the host's network.
fn ip_commands(machine: &Machine) -> String {
    let interface = &machine.interface;
    let mut commands = vec!["link set lo up".to_owned(), format!("link set {interface} up")];
    for address in &machine.addresses {
        let flag = if address.addr().is_ipv6() { " nodad" } else { "" };
        commands.push(format!("address add {address} dev {interface}{flag}"));
    }
    commands.extend(machine.gateways.iter().map(|gateway| format!("route add default via {gateway}")));
    commands.join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cp1() -> Value {
        let machine = Machine {
            number: 1,
            name: "cp1".into(),
            addresses: vec!["10.77.0.11/24".parse().unwrap(), "fd00:77::11/64".parse().unwrap()],
            gateways: vec!["10.77.0.1".parse().unwrap(), "fd00:77::1".parse().unwrap()],
            interface: "eth0".into(),
            user: "ops".into(),
            port: 22,
        };
        config(&machine, Path::new("/lab/hosts/cp1"), "lab-1")
    }

    fn lists(list: &Value, item: &str) -> bool {
        list.as_array().unwrap().contains(&json!(item))
    }

    #[test]
    fn a_host_cannot_change_the_machines_swap_modules_or_clock() {
        let config = cp1();
        for call in ["swapon", "swapoff", "finit_module", "delete_module", "clock_settime", "settimeofday"] {
            assert!(lists(&config["linux"]["seccomp"]["syscalls"][0]["names"], call), "{call}");
        }
        let bounding = &config["process"]["capabilities"]["bounding"];
        assert!(lists(bounding, "CAP_SYS_ADMIN"));
        for capability in ["CAP_SYS_MODULE", "CAP_SYS_TIME", "CAP_SYS_RAWIO", "CAP_SYS_RESOURCE"] {
            assert!(!lists(bounding, capability), "{capability}");
        }
    }

    #[test]
    fn every_boot_gets_a_new_network_namespace() {
        assert!(cp1()["linux"]["namespaces"].as_array().unwrap().contains(&json!({"type": "network"})));
    }

    #[test]
    fn both_families_are_usable_at_once() {
        assert_eq!(
            cp1()["process"]["args"][5],
            "link set lo up\nlink set eth0 up\naddress add 10.77.0.11/24 dev eth0\n\
             address add fd00:77::11/64 dev eth0 nodad\n\
             route add default via 10.77.0.1\nroute add default via fd00:77::1"
        );
    }
}
