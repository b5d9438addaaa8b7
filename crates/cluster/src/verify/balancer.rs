//! The check that a Service of type `LoadBalancer` gets an address, and that the address serves.

use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use futures::future::join_all;
use k8s_openapi::api::core::v1::Service;
use kube::api::{Api, ListParams};
use kubewright_components::Node;
use kubewright_components::manifest::merge;
use kubewright_resources::api::Object;
use kubewright_resources::wait::{Unmet, until};
use kubewright_spec::{AddressRange, BalancerProvider, Pool};
use serde_json::json;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;

use super::probes::{NAMESPACE, PORT, Probe, Probes};
use super::{Check, Subject};

/// Covers a BGP session that is still coming up.
const DEADLINE: Duration = Duration::from_secs(45);
const ONE_FETCH: Duration = Duration::from_secs(2);
const MOST_BYTES: u64 = 4096;

/// The addresses that one Service of the test may get.
struct Trial<'a> {
    /// The pool, if the provider lets a Service name one.
    pool: Option<&'a str>,
    ipv4: bool,
    ranges: Vec<AddressRange>,
}

impl Trial<'_> {
    fn family(&self) -> &'static str {
        if self.ipv4 { "IPv4" } else { "IPv6" }
    }

    fn source(&self) -> String {
        self.pool.map_or("the pools".into(), |pool| format!("pool `{pool}`"))
    }

    fn holds(&self, address: IpAddr) -> bool {
        self.ranges.iter().any(|range| range.contains(address))
    }

    fn is_full(&self, taken: &[IpAddr]) -> bool {
        let networks = self.ranges.iter().flat_map(AddressRange::cidrs);
        let mut addresses = networks.flat_map(|net| net.subnets(net.max_prefix_len()).into_iter().flatten());
        addresses.all(|address| taken.contains(&address.addr()))
    }

    fn service(&self, probes: &Probes<'_>, index: usize) -> Object {
        let mut service = probes.service(&format!("balancer-{index}"));
        let spec = json!({"type": "LoadBalancer", "ipFamilyPolicy": "SingleStack", "ipFamilies": [self.family()]});
        let annotations = json!({"metallb.io/address-pool": self.pool, "metallb.universe.tf/address-pool": self.pool});
        merge(&mut service.0, &json!({"metadata": {"annotations": annotations}, "spec": spec}));
        service
    }
}

/// One trial for each family of each of MetalLB's pools, or of all the pools of another provider.
fn trials<'a>(provider: BalancerProvider, pools: &[&'a Pool]) -> Vec<Trial<'a>> {
    let groups: Vec<_> = match provider {
        BalancerProvider::Metallb => pools.chunks(1).map(|one| (one.first().map(|pool| &*pool.name), one)).collect(),
        _ => vec![(None, pools)],
    };
    let trials = groups.into_iter().flat_map(|(pool, pools)| {
        [true, false].map(|ipv4| {
            let ranges = pools.iter().flat_map(|pool| &pool.addresses).filter(|range| range.first.is_ipv4() == ipv4);
            Trial { pool, ipv4, ranges: ranges.copied().collect() }
        })
    });
    trials.filter(|trial| !trial.ranges.is_empty()).collect()
}

impl Subject<'_> {
    /// What can't be tried is said in a notice.
    pub(super) async fn balancer(&self, probes: &Probes<'_>, servers: &[Probe]) -> Vec<Check> {
        let (balancer, progress) = (&self.cluster.spec.load_balancer, self.session.progress);
        let (open, closed): (Vec<_>, Vec<_>) = balancer.pools.iter().partition(|pool| {
            (pool.namespaces.is_empty() || pool.namespaces.iter().any(|namespace| namespace == NAMESPACE))
                && (pool.auto_assign || balancer.provider == BalancerProvider::Metallb)
        });
        for pool in closed {
            progress.notice(&format!("pool `{}` was not tried, as it is reserved for other Services", pool.name));
        }
        if balancer.provider == BalancerProvider::Servicelb {
            progress.notice("servicelb was not tried, as a Service of its takes a port away from every node");
        }
        let taken = if open.is_empty() { Vec::new() } else { self.taken().await };
        let (full, trials): (Vec<_>, Vec<_>) =
            trials(balancer.provider, &open).into_iter().partition(|trial| trial.is_full(&taken));
        for trial in full {
            progress.notice(&format!("{} of {} was not tried, as no address is free", trial.family(), trial.source()));
        }
        let checks = trials.iter().enumerate().map(async |(index, trial)| {
            let name =
                format!("a LoadBalancer Service answers at an {} address from {}", trial.family(), trial.source());
            Check::new(name, self.try_service(probes, servers, trial, &trial.service(probes, index)).await)
        });
        join_all(checks).await
    }

    /// The addresses that Services have.
    async fn taken(&self) -> Vec<IpAddr> {
        let services = Api::<Service>::all(self.server.api.kube()).list(&ListParams::default()).await;
        let ingress = services.into_iter().flatten().filter_map(|service| service.status?.load_balancer?.ingress);
        ingress.flatten().filter_map(|ingress| ingress.ip?.parse().ok()).collect()
    }

    async fn try_service(
        &self,
        probes: &Probes<'_>,
        servers: &[Probe],
        trial: &Trial<'_>,
        service: &Object,
    ) -> Result<String, String> {
        probes.create(service).await?;
        let assigned = async || {
            let live = self.server.api.get(&service.reference()).await?.unwrap_or_default();
            let address = live["status"]["loadBalancer"]["ingress"][0]["ip"].as_str().and_then(|ip| ip.parse().ok());
            let node_port = live["spec"]["ports"][0]["nodePort"].as_u64().and_then(|port| u16::try_from(port).ok());
            let finding = "it has none\nhint: read the log of the balancer's controller";
            address.map(|address: IpAddr| (address, node_port)).ok_or_else(|| Unmet::yet(finding))
        };
        let (address, node_port) =
            until("the Service to get an address", DEADLINE, assigned).await.map_err(|error| error.to_string())?;
        if !trial.holds(address) {
            return Err(format!("it got {address}, which is outside {}", trial.source()));
        }
        let node = self.cluster.nodes.iter().find(|node| servers.iter().any(|server| server.node == node.peer.name));
        self.reach(node.ok_or("no pod runs that could serve it")?, servers, address, node_port).await
    }

    /// Fetches the page from a host, and then from this machine if that has a path to the hosts.
    async fn reach(
        &self,
        node: &Node<'_>,
        servers: &[Probe],
        address: IpAddr,
        node_port: Option<u16>,
    ) -> Result<String, String> {
        let (spec, name) = (self.cluster.spec, &node.peer.name);
        let remote = self.session.remote(node.host).map_err(|problem| problem.message)?;
        let from_host = async || fetch(remote.dial(&address.to_string(), PORT), servers).await;
        until(format!("{address} to serve {name}"), DEADLINE, from_host).await.map_err(|error| error.to_string())?;

        // A node answers its own connections to a Service, so they show nothing of ARP or BGP.
        let unproven = |reason: &str| {
            self.session.progress.notice(&format!("that the network learns of {address} was not proved: {reason}"));
            Ok(format!("{address}, fetched only from {name}, which does not prove that it is announced: {reason}"))
        };
        if spec.hosts.iter().any(|host| spec.is_local(host)) {
            return unproven("this machine is one of the nodes");
        }
        // Beyond a jump host, the same addresses may be someone else's here.
        if spec.ssh_for(node.host).jump.is_some() {
            return unproven("this machine is behind a jump host");
        }
        let from_here = async |target: SocketAddr| fetch(TcpStream::connect(target), servers).await;
        let own = node.peer.addresses.iter().find(|own| own.is_ipv4() == address.is_ipv4());
        let has_path = async {
            let Some((&own, port)) = own.zip(node_port) else { return false };
            until("", ONE_FETCH, async || from_here((own, port).into()).await).await.is_ok()
        };
        let patience = if has_path.await { DEADLINE } else { ONE_FETCH };
        match until(address, patience, async || from_here((address, PORT).into()).await).await {
            Ok(()) => Ok(format!("{address}, fetched from this machine, outside the cluster")),
            Err(_) if patience == ONE_FETCH => unproven("this machine reaches neither it nor the Service's node port"),
            Err(error) => Err(format!(
                "from this machine, which reaches the same Service at {name}'s node port: {error}\n\
                 hint: the address is not announced or not routed; check the pool's interfaces, or its BGP sessions"
            )),
        }
    }
}

/// Asks for the page, which must be that of one of `servers`.
async fn fetch<S: AsyncRead + AsyncWrite + Unpin>(
    connect: impl Future<Output = std::io::Result<S>>,
    servers: &[Probe],
) -> Result<(), Unmet> {
    let ask = async {
        let (mut stream, mut answer) = (connect.await?, String::new());
        stream.write_all(b"GET / HTTP/1.0\r\n\r\n").await?;
        stream.take(MOST_BYTES).read_to_string(&mut answer).await.map(|_| answer)
    };
    let answer =
        tokio::time::timeout(ONE_FETCH, ask).await.map_err(|_| Unmet::yet("no answer"))?.map_err(Unmet::yet)?;
    match answer.lines().last() {
        Some(page) if servers.iter().any(|server| server.node == page) => Ok(()),
        Some(_) => Err(Unmet::yet("something else answers there")),
        None => Err(Unmet::yet("no answer")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pool(name: &str, addresses: &[&str]) -> Pool {
        serde_json::from_value(json!({"name": name, "addresses": addresses})).unwrap()
    }

    #[test]
    fn only_metallb_is_tried_pool_by_pool() {
        let (a, b) = (pool("a", &["10.0.0.1", "fd00::/64"]), pool("b", &["10.0.0.2"]));
        let tried =
            |provider| trials(provider, &[&a, &b]).iter().map(|it| (it.pool, it.ranges.len())).collect::<Vec<_>>();
        assert_eq!(tried(BalancerProvider::Metallb), [(Some("a"), 1), (Some("a"), 1), (Some("b"), 1)]);
        assert_eq!(tried(BalancerProvider::Cilium), [(None, 2), (None, 1)]);
    }

    #[test]
    fn a_pool_is_full_once_every_address_is_taken() {
        let pool = pool("a", &["10.0.0.1-10.0.0.2", "fd00::/64"]);
        let trials = trials(BalancerProvider::KubeVip, &[&pool]);
        let taken = ["10.0.0.1", "fd00::", "10.0.0.2"].map(|address| address.parse().unwrap());
        assert_eq!(
            [trials[0].is_full(&taken[..2]), trials[0].is_full(&taken), trials[1].is_full(&taken)],
            [false, true, false]
        );
    }
}
