//! `bundle`

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use indicatif::HumanBytes;
use kubewright_artifacts::{Sources, default_cache, is_bundle};
use kubewright_cluster::{Contents, Error, Packer, Problem};
use kubewright_spec::Architecture;
use serde_json::json;

use super::from_environment;
use crate::arguments::Common;
use crate::ui::{Failure, Output, count};

#[derive(clap::Args)]
pub struct Arguments {
    /// The bundle to write
    #[arg(id = "destination", value_name = "FILE", required_unless_present = "list", conflicts_with = "list")]
    destination: Option<PathBuf>,
    /// Print what would be packed, and fetch only what it takes to tell
    #[arg(long)]
    list: bool,
    /// Pack for amd64, arm64 or arm; may be repeated [default: `artifacts.architectures`, or amd64]
    #[arg(long, value_name = "ARCH", value_delimiter = ',', value_parser = architecture)]
    arch: Vec<Architecture>,
    /// Take what this earlier bundle has, its versions included, and download only the rest
    #[arg(long, value_name = "BUNDLE", conflicts_with = "bundle")]
    reuse: Option<PathBuf>,
}

fn architecture(text: &str) -> Result<Architecture, &'static str> {
    match &*text.to_ascii_lowercase() {
        "amd64" | "x86_64" => Ok(Architecture::Amd64),
        "arm64" | "aarch64" => Ok(Architecture::Arm64),
        "arm" | "armhf" | "armv7l" => Ok(Architecture::Arm),
        _ => Err("write `amd64`, `arm64` or `arm`"),
    }
}

pub async fn run(common: &Common, own: &Arguments, output: &Output) -> Result<ExitCode, Failure> {
    let spec = common.spec()?;
    common.refuse_limit()?;
    own.destination.as_deref().map(check_destination).transpose().map_err(Error::from)?;
    let chosen = [&own.arch, &spec.artifacts.architectures].into_iter().find(|list| !list.is_empty());
    let architectures = chosen.map_or([Architecture::Amd64].into(), |list| BTreeSet::from_iter(list.clone()));
    // `artifacts.bundle` names what is being made here, and so may the variable.
    let target = own.destination.as_ref().and_then(|path| path.canonicalize().ok());
    let is_source = |path: &PathBuf| path.canonicalize().is_ok_and(|path| Some(path) != target);
    let bundle = own.reuse.clone().or_else(|| common.bundle.clone());
    let bundle = bundle.or_else(|| from_environment("KUBEWRIGHT_BUNDLE").filter(is_source));
    let sources = Sources { cache: default_cache(), bundle, search: from_environment("KUBEWRIGHT_ARTIFACTS") };
    let packer = Packer::new(&spec, &architectures, sources, own.reuse.is_some(), output.progress()).await?;

    let Some(path) = &own.destination else {
        let contents = packer.list();
        output.warn(&contents.warnings);
        output.result(&contents, &(table(&contents) + &packages(&contents)));
        return Ok(ExitCode::SUCCESS);
    };
    let contents = packer.pack(path).await?;
    let size = fs::metadata(path).map_err(anyhow::Error::from)?.len();
    let mut document = json!(contents);
    (document["file"], document["size"]) = (json!(path.display().to_string()), json!(size));
    let architectures = architectures.iter().map(ToString::to_string).collect::<Vec<_>>().join(" and ");
    let packed = count(contents.artifacts.len(), "artifact");
    let text = format!("Packed {packed} for {architectures} into {} ({}).\n", path.display(), HumanBytes(size));
    output.warn(&contents.warnings);
    output.result(&document, &(text + &packages(&contents)));
    Ok(ExitCode::SUCCESS)
}

/// Refuses, before anything is downloaded, a place that can't take a bundle or that holds something else.
fn check_destination(path: &Path) -> Result<(), Problem> {
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    if !folder.is_dir() {
        return Err(Problem::new(format!("there is no folder `{}`", folder.display())).hint("create it first"));
    }
    match fs::metadata(path) {
        Ok(found) if !found.is_file() || (found.len() > 0 && !is_bundle(path)) => {
            let message = format!("`{}` is in the way, and is not a bundle", path.display());
            Err(Problem::new(message).hint("name a new file for the bundle; the cluster file goes after `-f`"))
        }
        _ => Ok(()),
    }
}

fn table(contents: &Contents) -> String {
    let lines = contents.artifacts.iter().map(|artifact| {
        format!("{:8}  {:5}  {}\n", artifact.kind, artifact.arch.as_deref().unwrap_or("any"), artifact.name)
    });
    lines.collect()
}

fn packages(contents: &Contents) -> String {
    match contents.packages.join(", ") {
        none if none.is_empty() => none,
        packages => format!("Hosts must have these OS packages, or a source for them: {packages}\n"),
    }
}
