//! The objects that a chart makes, as the real Helm renders them on this machine.

use std::io::{self, ErrorKind};
use std::path::Path;
use std::process::{Output, Stdio};
use std::time::Duration;

use kubewright_artifacts::{Arch, Product, Program, Store, catalog};
use kubewright_resources::api::{Object, Release};
use semver::Version;
use tokio::io::AsyncWriteExt;
use tokio::process::Command;

use crate::Problem;

const DEADLINE: Duration = Duration::from_secs(120);

/// The catalog's Helm for this machine, if it has one.
pub(super) fn own_helm() -> Option<Program> {
    let arch = Arch::from_uname(std::env::consts::ARCH).filter(|_| cfg!(target_os = "linux"))?;
    catalog::programs(Product::Helm, &catalog::default_version(Product::Helm), arch).pop()
}

/// Renders each release with [`own_helm`], or else with the `helm` on `PATH`.
pub(super) async fn render(
    releases: &[&Release],
    kubernetes: &Version,
    store: &Store,
) -> Vec<Result<Vec<Object>, Problem>> {
    let helm = match own_helm().filter(|_| !releases.is_empty()) {
        Some(program) => Some(async { store.extract(&store.program(&program).await?).await }.await),
        None => None,
    };
    let mut rendered = Vec::new();
    for release in releases {
        let objects = async {
            let chart = store.extract(&release.chart).await.map_err(|error| error.to_string())?;
            let program = helm.iter().flatten().next().map_or(Path::new("helm"), |path| path);
            let output = tokio::time::timeout(DEADLINE, template(program, &chart, release, kubernetes)).await;
            let output = output.map_err(|_| format!("Helm took more than {} s", DEADLINE.as_secs()))?;
            let output = output.map_err(|error| match &helm {
                Some(Err(cause)) => cause.to_string(),
                _ => format!("cannot run Helm: {error}\nhint: install `helm` on this machine"),
            })?;
            match output.status.success() {
                true => Object::parse_all(&String::from_utf8_lossy(&output.stdout)),
                false => Err(String::from_utf8_lossy(&output.stderr).lines().next().unwrap_or_default().to_owned()),
            }
        };
        let unknown = |cause| Problem::new(format!("cannot tell which images {release:?} runs: {cause}"));
        rendered.push(objects.await.map_err(unknown));
    }
    rendered
}

async fn template(helm: &Path, chart: &Path, release: &Release, kubernetes: &Version) -> io::Result<Output> {
    let mut command = Command::new(helm);
    command.arg("template").arg(&release.name).arg(chart).args(["--namespace", &release.namespace]);
    command.args(["--values", "-", "--skip-tests", "--kube-version", &kubernetes.to_string()]);
    // The user's plugins, repositories and kubeconfig have no say on the hosts, and so none here.
    command.env_clear().env("HOME", "/nonexistent").envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
    let mut child = loop {
        match command.spawn() {
            // A process that was forked while the program was being written holds it open for an instant.
            Err(error) if error.kind() == ErrorKind::ExecutableFileBusy => {
                tokio::time::sleep(Duration::from_millis(20)).await;
            }
            child => break child?,
        }
    };
    if let Some(mut input) = child.stdin.take() {
        // If Helm ends without reading this, it says why.
        input.write_all(release.values.to_string().as_bytes()).await.ok();
    }
    child.wait_with_output().await
}
