//! Kubespray's variables.

use crate::translate::table::{Section, always, copy, harmless, lost, noted, only, read, when};
use crate::translate::values::Kind::{
    self, Choice, Flag, Flags, Gates, Joined, List, Number, Pairs, Same, Text, Texts,
};

pub const TABLE: &[Section] = &[
    CLUSTER,
    HOSTS,
    CONTROL_PLANE,
    OIDC,
    KUBE_PROXY,
    IPVS,
    CALICO,
    CILIUM,
    FLANNEL,
    MULTUS,
    METALLB,
    KUBE_VIP,
    DOCKER,
    CRIO,
    IPV6,
    IDLE,
    REST,
];

const RUNTIME: Kind = Choice(&[("containerd", "containerd"), ("crio", "crio"), ("docker", "docker")]);

const CLUSTER: Section = always(&[
    copy("kube_version", "kubernetes.version", Text).vital(),
    read("cluster_name", "name").or("cluster.local"),
    copy("dns_domain", "dns.domain", Text).or("{{ cluster_name }}").unless("cluster.local"),
    read("upstream_dns_servers", "dns.corefile"),
    copy("coredns_replicas", "dns.replicas", Number),
    copy("kube_feature_gates", "kubernetes.featureGates", Gates),
    read("kube_network_plugin", "network.cni").or("calico").vital(),
    read("ipv4_stack", "network.pods").or("true").vital(),
    read("ipv6_stack", "network.pods").or("{{ enable_dual_stack_networks | default(false) }}").vital(),
    read("enable_dual_stack_networks", "network.pods"),
    read("kube_pods_subnet", "network.pods").or("10.233.64.0/18").vital(),
    read("kube_pods_subnet_ipv6", "network.pods").or("fd85:ee78:d8a6:8607::1:0000/112").vital(),
    read("kube_service_addresses", "network.services").or("10.233.0.0/18").vital(),
    read("kube_service_addresses_ipv6", "network.services").or("fd85:ee78:d8a6:8607::1000/116").vital(),
    copy("kube_apiserver_node_port_range", "network.nodePorts", Text).unless("30000-32767"),
    read("loadbalancer_apiserver", "api.address api.port").vital(),
    read("apiserver_loadbalancer_domain_name supplementary_addresses_in_ssl_keys", "controlPlane.sans"),
    read("kube_vip_enabled", "api.provider").or("false").vital(),
    read("metallb_enabled", "loadBalancer.provider").or("false").vital(),
    read("kube_proxy_remove", "network.kubeProxy.mode").or("false"),
    copy("kube_network_plugin_multus", "network.multus.enabled", Flag).or("false").unless("false"),
    read("containerd_registries_mirrors containerd_registries containerd_insecure_registries", "registries"),
    read("containerd_registry_auth", "registries"),
    read("kube_image_repo", "artifacts.imageRepository").or("registry.k8s.io"),
    read("docker_image_repo quay_image_repo github_image_repo gcr_image_repo", "registries"),
    read("http_proxy https_proxy no_proxy additional_no_proxy", "proxy"),
    noted("enable_nodelocaldns", "there is no DNS cache on each node; pods ask CoreDNS").or("true"),
    noted("auto_renew_certificates", "no timer renews certificates; `apply` and `certs renew` do"),
    noted("ntp_enabled", "the hosts' clocks are checked, but no time service is set up"),
    noted("helm_enabled krew_enabled", "the command is not installed on the hosts"),
    noted("kubeconfig_localhost kubectl_localhost", "`kubewright kubeconfig` prints the kubeconfig"),
    noted(
        "containerd_version runc_version cni_version crictl_version etcd_version",
        "Kubewright installs its own version",
    ),
    noted("*_download_url", "downloads come from upstream, or from `artifacts.mirrors`"),
]);

const HOSTS: Section = always(&[
    read("kube_override_hostname", "hosts[].name").or("{{ inventory_hostname }}"),
    read("ip ip6 access_ip access_ip6", "hosts[].nodeAddresses"),
    copy("node_labels", "hosts[].labels", Texts),
    copy("node_taints", "hosts[].taints", List),
    copy("container_manager", "hosts[].runtime", RUNTIME).or("containerd").unless("containerd"),
    copy("kubelet_max_pods", "hosts[].kubelet.config.maxPods", Number).unless("110"),
    copy("kubelet_pod_pids_limit", "hosts[].kubelet.config.podPidsLimit", Same).unless("-1"),
    copy("kubelet_logfiles_max_nr", "hosts[].kubelet.config.containerLogMaxFiles", Number).unless("5"),
    copy("kubelet_logfiles_max_size", "hosts[].kubelet.config.containerLogMaxSize", Text).unless("10Mi"),
    copy("kubelet_status_update_frequency", "hosts[].kubelet.config.nodeStatusUpdateFrequency", Text).unless("10s"),
    copy("kubelet_shutdown_grace_period", "hosts[].kubelet.config.shutdownGracePeriod", Text),
    copy("kubelet_shutdown_grace_period_critical_pods", "hosts[].kubelet.config.shutdownGracePeriodCriticalPods", Text),
    copy("kubelet_feature_gates", "hosts[].kubelet.config.featureGates", Gates),
    copy("kubelet_seccomp_default", "hosts[].kubelet.config.seccompDefault", Flag).unless("false"),
    copy("kube_read_only_port", "hosts[].kubelet.config.readOnlyPort", Number).unless("0"),
    copy("kube_cpu_reserved", "hosts[].kubelet.config.kubeReserved.cpu", Text),
    copy("kube_memory_reserved", "hosts[].kubelet.config.kubeReserved.memory", Text),
    copy("system_cpu_reserved", "hosts[].kubelet.config.systemReserved.cpu", Text),
    copy("system_memory_reserved", "hosts[].kubelet.config.systemReserved.memory", Text),
    copy("eviction_hard", "hosts[].kubelet.config.evictionHard", Texts),
    copy("kubelet_config_extra_args", "hosts[].kubelet.config", Same),
    copy("kubelet_custom_flags", "hosts[].kubelet.args", Flags),
    copy("kubelet_fail_swap_on", "hosts[].system.swap", Choice(&[("true", "disable"), ("false", "keep")]))
        .unless("disable"),
    copy("preinstall_selinux_state", "hosts[].system.selinux", SELINUX).unless("permissive"),
    copy("ntp_timezone", "hosts[].system.timeZone", Text),
    copy("additional_sysctl", "hosts[].system.sysctls", Pairs),
]);

const SELINUX: Kind = Choice(&[("permissive", "permissive"), ("disabled", "permissive"), ("enforcing", "keep")]);

const CONTROL_PLANE: Section = always(&[
    copy("kube_encrypt_secret_data", "controlPlane.encryptSecrets", Flag).unless("false"),
    read("kube_oidc_auth", "controlPlane.oidc").or("false"),
    copy("kube_api_anonymous_auth", "controlPlane.apiServer.args.anonymous-auth", Flag).unless("true"),
    copy("event_ttl_duration", "controlPlane.apiServer.args.event-ttl", Text).unless("1h0m0s"),
    copy("kube_apiserver_request_timeout", "controlPlane.apiServer.args.request-timeout", Text).unless("1m0s"),
    copy("kube_apiserver_enable_admission_plugins", "controlPlane.apiServer.args.enable-admission-plugins", Joined),
    copy("kube_apiserver_disable_admission_plugins", "controlPlane.apiServer.args.disable-admission-plugins", Joined),
    copy("kube_api_runtime_config", "controlPlane.apiServer.args.runtime-config", Joined),
    copy("kube_kubeadm_apiserver_extra_args", "controlPlane.apiServer.args", Texts),
    copy("kube_controller_manager_bind_address", "controlPlane.controllerManager.args.bind-address", Text),
    copy(
        "kube_controller_node_monitor_grace_period",
        "controlPlane.controllerManager.args.node-monitor-grace-period",
        Text,
    ),
    copy("kube_controller_node_monitor_period", "controlPlane.controllerManager.args.node-monitor-period", Text),
    copy("kube_kubeadm_controller_extra_args", "controlPlane.controllerManager.args", Texts),
    copy("kube_scheduler_bind_address", "controlPlane.scheduler.args.bind-address", Text),
    copy("kube_kubeadm_scheduler_extra_args", "controlPlane.scheduler.args", Texts),
    copy("etcd_heartbeat_interval", "controlPlane.etcd.args.heartbeat-interval", Text),
    copy("etcd_election_timeout", "controlPlane.etcd.args.election-timeout", Text),
    copy("etcd_quota_backend_bytes", "controlPlane.etcd.args.quota-backend-bytes", Text),
    copy("etcd_snapshot_count", "controlPlane.etcd.args.snapshot-count", Text),
    copy("etcd_metrics", "controlPlane.etcd.args.metrics", Text).unless("basic"),
    copy("etcd_listen_metrics_urls", "controlPlane.etcd.args.listen-metrics-urls", Text),
]);

const OIDC: Section = when(
    "kube_oidc_auth | bool",
    &[
        copy("kube_oidc_url", "controlPlane.oidc.issuerUrl", Text),
        copy("kube_oidc_client_id", "controlPlane.oidc.clientId", Text),
        copy("kube_oidc_username_claim", "controlPlane.oidc.usernameClaim", Text),
        copy("kube_oidc_username_prefix", "controlPlane.oidc.usernamePrefix", Text),
        copy("kube_oidc_groups_claim", "controlPlane.oidc.groupsClaim", Text),
        copy("kube_oidc_groups_prefix", "controlPlane.oidc.groupsPrefix", Text),
        lost("kube_oidc_*"),
    ],
);

const KUBE_PROXY: Section = when(
    "not (kube_proxy_remove | bool or kube_network_plugin == 'calico' and calico_bpf_enabled | bool \
     or kube_network_plugin == 'cilium' and cilium_kube_proxy_replacement in [true, 'true', 'strict'])",
    &[
        copy("kube_proxy_mode", "network.kubeProxy.mode", Text).or("ipvs"),
        copy("kube_proxy_metrics_bind_address", "network.kubeProxy.config.metricsBindAddress", Text)
            .unless("127.0.0.1:10249"),
        copy("kube_proxy_masquerade_all", "network.kubeProxy.config.iptables.masqueradeAll", Flag).unless("false"),
    ],
);

const IPVS: Section = when(
    "kube_proxy_mode == 'ipvs'",
    &[
        read("kube_proxy_strict_arp", "network.kubeProxy.config"),
        read("kube_proxy_scheduler", "network.kubeProxy.config").or("rr"),
    ],
);

const CALICO: Section = when(
    "kube_network_plugin == 'calico'",
    &[
        copy("calico_version", "network.calico.version", Text),
        copy("calico_bpf_enabled", "network.calico.dataplane", DATAPLANE).or("false").unless("iptables"),
        copy("calico_apiserver_enabled", "network.calico.apiServer", Flag).or("false").unless("true"),
        copy("calico_mtu calico_veth_mtu", "network.calico.mtu", Number),
        read("calico_vxlan_mode calico_vxlan_mode_ipv6", "network.calico.pools").or("Always"),
        read("calico_ipip_mode calico_ipip_mode_ipv6", "network.calico.pools").or("Never"),
        read(
            "calico_pool_blocksize calico_pool_blocksize_ipv6 calico_pool_cidr calico_pool_cidr_ipv6",
            "network.calico.pools",
        ),
        read("nat_outgoing", "network.calico.pools.ipv4.nat").or("true"),
        read("nat_outgoing_ipv6", "network.calico.pools.ipv6.nat").or("false"),
        read("calico_network_backend", "network.calico.bgp.enabled").or("vxlan"),
        read("global_as_num", "network.calico.bgp.asn").or("64512"),
        read("peer_with_router peers", "network.calico.bgp.peers"),
        read("calico_ip_auto_method", "network.calico.interface"),
        only("calico_datastore", "kdd"),
        only("calico_iptables_backend", "Auto"),
        only("calico_vxlan_port", "4789"),
        only("calico_vxlan_vni", "4096"),
        harmless("calico_cni_name calico_pool_name calico_loglevel calico_node_* calico_ipv4pool_ipip typha_*"),
        lost("calico_* local_as"),
    ],
);

const DATAPLANE: Kind = Choice(&[("true", "ebpf"), ("false", "iptables")]);
const REPLACEMENT: Kind = Choice(&[("strict", "true"), ("true", "true"), ("false", "false")]);

const CILIUM: Section = when(
    "kube_network_plugin == 'cilium'",
    &[
        copy("cilium_version", "network.cilium.version", Text),
        read("cilium_tunnel_mode", "network.cilium.routing network.cilium.tunnelProtocol").or("vxlan"),
        copy("cilium_kube_proxy_replacement", "network.cilium.kubeProxyReplacement", REPLACEMENT)
            .or("false")
            .unless("false"),
        copy("cilium_loadbalancer_mode", "network.cilium.loadBalancer.mode", Text).unless("snat"),
        read("cilium_enable_hubble cilium_hubble_install cilium_enable_hubble_ui", "network.cilium.hubble"),
        read("cilium_loadbalancer_ip_pools cilium_l2announcements", "loadBalancer"),
        read("cilium_encryption_enabled", "network.cilium.values.encryption"),
        read("cilium_encryption_type", "network.cilium.values.encryption").or("ipsec"),
        copy("cilium_mtu", "network.cilium.values.MTU", Number).unless("0"),
        copy("cilium_enable_prometheus", "network.cilium.values.prometheus.enabled", Flag).unless("false"),
        copy("cilium_hubble_metrics", "network.cilium.values.hubble.metrics.enabled", List),
        copy("cilium_enable_bpf_masquerade", "network.cilium.values.bpf.masquerade", Flag).unless("false"),
        copy("cilium_enable_bandwidth_manager", "network.cilium.values.bandwidthManager.enabled", Flag).unless("false"),
        copy("cilium_gateway_api_enabled", "network.cilium.values.gatewayAPI.enabled", Flag).unless("false"),
        copy("cilium_enable_host_firewall", "network.cilium.values.hostFirewall.enabled", Flag).unless("false"),
        copy("cilium_operator_replicas", "network.cilium.values.operator.replicas", Number),
        copy("cilium_native_routing_cidr", "network.cilium.values.ipv4NativeRoutingCIDR", Text),
        copy("cilium_auto_direct_node_routes", "network.cilium.values.autoDirectNodeRoutes", Flag),
        copy("cilium_cni_exclusive", "network.cilium.values.cni.exclusive", Flag).unless("true"),
        copy("cilium_config_extra_vars", "network.cilium.values.extraConfig", Texts),
        copy("cilium_extra_values", "network.cilium.values", Same),
        only("cilium_identity_allocation_mode", "crd"),
        only("cilium_ipam_mode", "cluster-pool"),
        only("cilium_enable_ipv4_masquerade cilium_enable_ipv6_masquerade cilium_cgroup_auto_mount", "true"),
        harmless(
            "cilium_hubble_tls_generate cilium_enable_hubble_metrics cilium_cpu_* cilium_memory_* cilium_rolling_*",
        ),
        lost("cilium_*"),
    ],
);

const FLANNEL: Section = when(
    "kube_network_plugin == 'flannel'",
    &[
        copy("flannel_version", "network.flannel.version", Text),
        copy("flannel_backend_type", "network.flannel.backend", Text).unless("vxlan"),
        copy("flannel_interface", "network.flannel.interface", Text),
        only("flannel_vxlan_vni", "1"),
        only("flannel_vxlan_port", "8472"),
        lost("flannel_*"),
    ],
);

const MULTUS: Section = when(
    "kube_network_plugin_multus | bool",
    &[
        copy("multus_version", "network.multus.version", Text),
        copy("multus_namespace_isolation", "network.multus.namespaceIsolation", Flag).unless("false"),
        only("multus_conf_file", "auto"),
        only("multus_cni_conf_dir_host", "/etc/cni/net.d"),
        only("multus_cni_bin_dir_host", "/opt/cni/bin"),
        only("multus_cni_run_dir_host", "/run"),
        lost("multus_*"),
    ],
);

const METALLB: Section = when(
    "metallb_enabled | bool",
    &[
        copy("metallb_version", "loadBalancer.metallb.version", Text),
        copy("metallb_log_level", "loadBalancer.metallb.logLevel", Text).unless("info"),
        read("metallb_config", "loadBalancer.pools loadBalancer.bgp loadBalancer.metallb"),
        read(
            "metallb_ip_range metallb_auto_assign metallb_avoid_buggy_ips metallb_additional_address_pools",
            "loadBalancer.pools",
        ),
        read("metallb_pool_name", "loadBalancer.pools").or("loadbalanced"),
        read("metallb_protocol metallb_peers", "loadBalancer.announce loadBalancer.bgp"),
        read(
            "metallb_speaker_nodeselector metallb_speaker_tolerations metallb_controller_tolerations",
            "loadBalancer.metallb",
        ),
        only("metallb_speaker_enabled", "true"),
        only("metallb_namespace", "metallb-system"),
        only("metallb_controller_nodeselector", r#"{"kubernetes.io/os":"linux"}"#),
        lost("metallb_*"),
    ],
);

const KUBE_VIP: Section = when(
    "kube_vip_enabled | bool",
    &[
        read("kube_vip_controlplane_enabled kube_vip_address", "api.address").vital(),
        read("kube_vip_services_enabled", "loadBalancer.provider").vital(),
        read("kube_vip_version kube_vip_interface", "api.kubeVip"),
        read("kube_vip_leaseduration kube_vip_renewdeadline kube_vip_retryperiod", "api.kubeVip"),
        read("kube_vip_services_interface kube_vip_enableServicesElection", "loadBalancer.kubeVip"),
        read("kube_vip_arp_enabled kube_vip_bgp_enabled", "api.announce loadBalancer.announce"),
        read("kube_vip_local_as", "bgp.asn").or("65000"),
        read("kube_vip_bgp_peeras", "bgp.peers").or("65000"),
        read("kube_vip_bgp_peeraddress kube_vip_bgp_peerpass kube_vip_bgppeers", "bgp.peers"),
        read("kube_vip_bgp_routerid", "hosts[].routerId"),
        only("kube_vip_cidr", "32"),
        harmless("kube_vip_leader_election_enabled kube_vip_dns_mode kube_vip_lb_fwdmethod kube_vip_cp_detect"),
        lost("kube_vip_*"),
    ],
);

const DOCKER: Section = when(
    "container_manager == 'docker'",
    &[
        read("docker_insecure_registries docker_registry_mirrors", "registries"),
        only("docker_daemon_graph", "/var/lib/docker"),
        harmless("docker_log_opts docker_bin_dir docker_rpm_keepcache docker_version"),
        lost("docker_*"),
    ],
);

const CRIO: Section = when(
    "container_manager == 'crio'",
    &[read("crio_registries crio_registry_auth crio_insecure_registries", "registries"), lost("crio_*")],
);

const IPV6: Section = when("ipv6_stack | bool", &[only("kube_network_node_prefix_ipv6", "64")]);

/// The settings of what has a switch of its own, and how the playbooks go about their work.
const IDLE: Section = always(&[
    harmless("kubeadm_enabled etcd_kubeadm_enabled"),
    harmless("kube_ovn_* kube_router_* nodelocaldns_* coredns_k8s_external_zone kube_webhook_token_auth_* kube_users"),
    harmless("kube_config_dir kube_script_dir kube_manifest_dir kube_cert_dir kube_token_dir kube_users_dir"),
    harmless("kube_owner kube_cert_group kube_log_level kube_apiserver_ip kube_api_pwd "),
    harmless("kubeadm_certificate_key kubeadm_patches_dir kubeadm_control_plane kubeadm_init_timeout kubeadm_token"),
    harmless("etcd_member_name etcd_deployment_type etcd_metrics_port kubelet_deployment_type kubelet_load_modules"),
    harmless("loadbalancer_apiserver_* kube_proxy_nodeport_addresses_cidr kube_encrypt_token"),
]);

const REST: Section = always(&[
    only("kube_apiserver_port", "6443"),
    only("kube_apiserver_service_account_lookup", "true"),
    only("kube_network_node_prefix", "24"),
    only("kube_encryption_algorithm", "secretbox"),
    only("dns_mode", "coredns"),
    only("ndots", "2"),
    only("etcd_data_dir", "/var/lib/etcd"),
    only("containerd_storage_dir", "/var/lib/containerd"),
    only("containerd_state_dir", "/run/containerd"),
    only("containerd_snapshotter", "overlayfs"),
    only("containerd_default_runtime", "runc"),
    only("k8s_image_pull_policy", "IfNotPresent"),
    only("authorization_modes", "Node,RBAC"),
    only("kubelet_enforce_node_allocatable", "pods"),
    only("kubelet_cgroup_driver", "systemd"),
    only("kubelet_rotate_certificates kubelet_authentication_token_webhook kubelet_authorization_mode_webhook", "true"),
    only("deploy_coredns deploy_container_engine containerd_use_systemd_cgroup etcd_peer_client_auth", "true"),
    lost(
        "metrics_server_enabled cert_manager_enabled gateway_api_enabled argocd_enabled dashboard_enabled registry_enabled",
    ),
    lost("ingress_nginx_enabled ingress_alb_enabled ingress_ambassador_enabled *_provisioner_enabled *_csi_enabled"),
    lost(
        "csi_snapshot_controller_enabled persistent_volumes_enabled node_feature_discovery_enabled scheduler_plugins_enabled",
    ),
    lost(
        "kata_containers_enabled gvisor_enabled crun_enabled youki_enabled nvidia_accelerator_enabled podsecuritypolicy_enabled",
    ),
    lost("prometheus_operator_crds_enabled enable_coredns_k8s_* deploy_netchecker kubernetes_audit* enable_cdi"),
    lost("kube_* kubelet_* kubeadm_* etcd_* containerd_* coredns_* dns_* system_reserved system_master_* tls_*"),
    lost(
        "cloud_provider external_cloud_provider searchdomains nameservers remove_anonymous_access https_proxy_cert_file",
    ),
    lost("apiserver_extra_volumes controller_manager_extra_volumes scheduler_extra_volumes *_image_repo *_image_tag"),
]);
