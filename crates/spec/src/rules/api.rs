//! Rules about the `api` block.

use super::{refuse_foreign_family, refuse_idle};
use crate::report::Report;
use crate::{Announce, Api, ApiProvider, Keepalived, KubeVipApi, Spec};

/// The block, if it is there and its provider is known.
fn block<'a>(spec: &'a Spec, report: &Report) -> Option<&'a Api> {
    spec.api.as_ref().filter(|_| report.is_sound("api.provider"))
}

/// The other settings are ones that the provider can act on.
pub(super) fn provider(spec: &Spec, report: &mut Report) {
    let Some(api) = block(spec, report) else { return };
    let provider = api.provider;
    if provider != ApiProvider::External && api.address.ip().is_none() {
        let remedy = "give an unused IP address on the hosts' network, or use `provider: external`";
        report.refuse("api.address", format!("is a DNS name, which `{provider}` cannot hold"), remedy);
    }
    if provider != ApiProvider::Keepalived && api.keepalived != Keepalived::default() {
        let remedy = "remove this block, or use `provider: keepalived`";
        report.refuse("api.keepalived", format!("has no effect with `provider: {provider}`"), remedy);
    }
    if provider != ApiProvider::KubeVip && api.announce == Announce::Bgp {
        report.refuse("api.announce", format!("`{provider}` does not speak BGP"), "remove `announce`");
    }
}

/// HAProxy listens on the control-plane hosts, so its port must be free there.
pub(super) fn port(spec: &Spec, report: &mut Report) {
    let Some(api) = block(spec, report).filter(|api| api.provider == ApiProvider::Keepalived) else { return };
    let owner = match api.port {
        2379..=2381 => "etcd",
        6440 => "the API server behind HAProxy",
        10248..=10259 => "Kubernetes' own components",
        _ => return,
    };
    let message = format!("{} is taken on the control-plane hosts by {owner}", api.port);
    report.refuse("api.port", message, "use another port, such as 6443");
}

/// An address that the hosts hold is of a family that the cluster has.
pub(super) fn family(spec: &Spec, report: &mut Report) {
    let Some(api) = block(spec, report).filter(|api| api.provider != ApiProvider::External) else { return };
    if let Some(ip) = api.address.ip() {
        refuse_foreign_family(spec, report, "api.address", ip);
    }
}

/// kube-vip only moves an address, and its lease timings are ones that leader election accepts.
pub(super) fn kube_vip(spec: &Spec, report: &mut Report) {
    let Some(api) = block(spec, report) else { return };
    if api.provider != ApiProvider::KubeVip {
        return refuse_idle(report, "api.kubeVip", "`provider: kube-vip`");
    }
    if api.port != 6443 {
        let message = "must be 6443 with `kube-vip`, since the API server itself answers at the address";
        report.refuse("api.port", message, "remove it, or use `provider: keepalived`");
    }
    if !report.is_clean("api.kubeVip") {
        return;
    }
    let KubeVipApi { lease_duration: lease, renew_deadline: renew, retry_period: retry, .. } = api.kube_vip;
    if lease <= renew {
        let message = format!("{lease} is not more than `renewDeadline` ({renew})");
        report.refuse("api.kubeVip.leaseDuration", message, "raise this, or lower `renewDeadline`");
    }
    if u32::from(renew) * 5 <= u32::from(retry) * 6 {
        let message = format!("{renew} is not more than 1.2 times `retryPeriod` ({retry})");
        report.refuse("api.kubeVip.renewDeadline", message, "raise this, or lower `retryPeriod`");
    }
}
