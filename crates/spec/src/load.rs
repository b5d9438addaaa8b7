//! From a file to a [`Spec`].

use std::fs::File;
use std::io::{self, Read};
use std::path::{self, Path, PathBuf};

use crate::problem::mention_no_break_space;
use crate::report::Report;
use crate::tree::Position;
use crate::{BgpPeer, ControlPlane, Flaw, Invalid, Location, Problem, Secret, Spec, Ssh, rules, shape, tree};

const MAX_FILE_MIB: usize = 4;
const MAX_FILE_BYTES: usize = MAX_FILE_MIB << 20;
/// Each problem that is explained from the text costs a pass over it.
const MAX_EXPLAINED: usize = 20;

impl Spec {
    /// Reads and checks the cluster file at `path`. Secrets are not read.
    pub fn load(path: &Path) -> Result<Self, Invalid> {
        let text = read(path).map_err(|flaw| Invalid { path: path.to_owned(), problems: vec![whole_file(flaw)] })?;
        Self::parse(&text, path)
    }

    /// Checks `text` as the cluster file at `path`, whose folder anchors the relative paths in it.
    pub fn parse(text: &str, path: &Path) -> Result<Self, Invalid> {
        check(text, path).map_err(|mut problems| {
            for problem in problems.iter_mut().take(MAX_EXPLAINED) {
                mention_no_break_space(&mut problem.remedy, text, problem.line);
            }
            Invalid { path: path.to_owned(), problems }
        })
    }
}

fn read(path: &Path) -> Result<String, Flaw> {
    let unreadable = |error: io::Error| {
        Flaw::new(format!("cannot read the file: {error}"), "check the cluster file's path and permissions")
    };
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes))
        .map_err(unreadable)?;
    check_size(bytes.len())?;
    String::from_utf8(bytes).map_err(|error| Flaw::new(format!("the file is not UTF-8: {error}"), "save it as UTF-8"))
}

fn check_size(bytes: usize) -> Result<(), Flaw> {
    if bytes > MAX_FILE_BYTES {
        let remedy =
            "check that this is the cluster file; settings that hosts share can be written once, with an anchor";
        return Err(Flaw::new(format!("the file is larger than {MAX_FILE_MIB} MiB"), remedy));
    }
    Ok(())
}

fn check(text: &str, path: &Path) -> Result<Spec, Vec<Problem>> {
    let (spec, report) = examine(text, path)?;
    report.finish().map(|()| spec)
}

/// The spec, which may hold stand-ins, and what is wrong with it.
fn examine(text: &str, path: &Path) -> Result<(Spec, Report), Vec<Problem>> {
    check_size(text.len()).map_err(|flaw| vec![whole_file(flaw)])?;
    let root = tree::parse(text).map_err(|problem| vec![problem])?;
    let mut report = Report::default();
    match serde_json::from_value::<Spec>(shape::check(&root, &mut report)) {
        Ok(mut spec) => {
            resolve_paths(&mut spec, path, &mut report);
            rules::k3s_defaults(&mut spec, &report);
            rules::check(&spec, &mut report);
            Ok((spec, report))
        }
        Err(error) => Err(vec![whole_file(Flaw::new(error.to_string(), "this is a bug in Kubewright; report it"))]),
    }
}

fn whole_file(flaw: Flaw) -> Problem {
    Position::START.problem("", flaw)
}

/// Makes every path in `spec` independent of the working directory.
fn resolve_paths(spec: &mut Spec, file: &Path, report: &mut Report) {
    let file = path::absolute(file).unwrap_or_else(|_| file.to_owned());
    let folder = file.parent().unwrap_or(&file);
    let mut paths = ssh_paths("ssh", &mut spec.ssh);
    for (index, host) in spec.hosts.iter_mut().enumerate() {
        paths.extend(ssh_paths(&format!("hosts[{index}].ssh"), &mut host.ssh));
    }
    paths.extend(spec.artifacts.paths());
    for (index, hypervisor) in spec.proxmox.iter_mut().enumerate() {
        paths.extend(ssh_paths(&format!("proxmox[{index}].ssh"), &mut hypervisor.ssh));
    }
    if let Some(Secret::File(path)) = spec.proxy.as_mut().and_then(|proxy| proxy.password.as_mut()) {
        paths.push(("proxy.password".to_owned(), path));
    }
    paths.extend(password_paths("bgp", &mut spec.bgp.peers));
    paths.extend(spec.api.iter_mut().flat_map(|api| password_paths("api.bgp", &mut api.bgp.peers)));
    paths.extend(password_paths("loadBalancer.bgp", &mut spec.load_balancer.bgp.peers));
    paths.extend(password_paths("network.calico.bgp", &mut spec.network.calico.bgp.peers));
    paths.extend(password_paths("network.cilium.bgp", &mut spec.network.cilium.bgp.peers));
    paths.extend(control_plane_paths(&mut spec.control_plane));
    for (host, registry) in &mut spec.registries {
        paths.extend(registry.ca.as_mut().map(|path| (format!("registries.{host}.ca"), path)));
        if let Some(Secret::File(path)) = &mut registry.password {
            paths.push((format!("registries.{host}.password"), path));
        }
    }
    for (key, secret) in spec.kubernetes.k3s.secrets_mut() {
        if let Secret::File(path) = secret {
            paths.push((format!("kubernetes.k3s.{key}"), path));
        }
    }
    for (index, addon) in spec.addons.iter_mut().enumerate() {
        for (field, location) in [("manifest", &mut addon.manifest), ("chart", &mut addon.chart)] {
            if let Some(Location::Path(path)) = location {
                paths.push((format!("addons[{index}].{field}"), path));
            }
        }
    }

    let home = std::env::home_dir();
    for (key, path) in paths {
        match (path.strip_prefix("~"), &home) {
            (Ok(rest), Some(home)) => *path = home.join(rest),
            (Ok(_), None) => report.refuse(&key, "starts with `~`, but there is no home folder", "set `HOME`"),
            (Err(_), _) => *path = folder.join(&path),
        }
    }
}

fn control_plane_paths(plane: &mut ControlPlane) -> Vec<(String, &mut PathBuf)> {
    let ControlPlane { api_server, controller_manager, scheduler, oidc, authorities, .. } = plane;
    let mut paths = Vec::from_iter(oidc.iter_mut().flat_map(|oidc| &mut oidc.ca).map(|ca| ("oidc.ca".to_owned(), ca)));
    for (name, component) in
        [("apiServer", api_server), ("controllerManager", controller_manager), ("scheduler", scheduler)]
    {
        for (index, file) in component.files.iter_mut().enumerate() {
            paths.extend(file.source.as_mut().map(|path| (format!("{name}.files[{index}].source"), path)));
        }
    }
    let crate::Authorities { kubernetes, etcd, front_proxy } = authorities;
    for (name, authority) in [("kubernetes", kubernetes), ("etcd", etcd), ("frontProxy", front_proxy)] {
        let Some(authority) = authority else { continue };
        paths.push((format!("authorities.{name}.certificate"), &mut authority.certificate));
        if let Secret::File(path) = &mut authority.key {
            paths.push((format!("authorities.{name}.key"), path));
        }
    }
    paths.into_iter().map(|(key, path)| (format!("controlPlane.{key}"), path)).collect()
}

fn password_paths<'a>(block: &str, peers: &'a mut Option<Vec<BgpPeer>>) -> Vec<(String, &'a mut PathBuf)> {
    let files = peers.iter_mut().flatten().enumerate().filter_map(|(index, peer)| match &mut peer.password {
        Some(Secret::File(path)) => Some((format!("{block}.peers[{index}].password"), path)),
        _ => None,
    });
    files.collect()
}

fn ssh_paths<'a>(block: &str, ssh: &'a mut Ssh) -> Vec<(String, &'a mut PathBuf)> {
    let mut paths = Vec::from_iter(ssh.key.as_mut().map(|path| (format!("{block}.key"), path)));
    for (key, secret) in [("sudoPassword", &mut ssh.sudo_password), ("password", &mut ssh.password)] {
        if let Some(Secret::File(path)) = secret {
            paths.push((format!("{block}.{key}"), path));
        }
    }
    paths
}
