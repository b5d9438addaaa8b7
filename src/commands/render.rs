//! `render`

use std::fs;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context;
use kubewright_cluster::{Error, Problem};
use serde_json::json;

use crate::arguments::Common;
use crate::ui::{Failure, Output, count};

/// Lists what an earlier `render` wrote, so that the next removes those files and no others.
const LISTING: &str = ".kubewright-render";

#[derive(clap::Args)]
pub struct Arguments {
    /// A new or empty folder, or one that was rendered into before
    folder: PathBuf,
}

pub async fn run(common: &Common, own: &Arguments, output: &Output) -> Result<ExitCode, Failure> {
    let (spec, folder) = (common.spec()?, &own.folder);
    common.refuse_limit()?;
    let files = common.connect(&spec, output).await?.render().await?;

    let earlier = fs::read_to_string(folder.join(LISTING)).unwrap_or_default();
    let earlier: std::collections::HashSet<_> = earlier.lines().map(PathBuf::from).collect();
    if let Some(file) = files.iter().find(|file| !earlier.contains(&file.path) && folder.join(&file.path).exists()) {
        let message = format!("{} is in the way", folder.join(&file.path).display());
        return Err(Error::from(Problem::new(message).hint("name a new or empty folder")).into());
    }
    let is_inside = |path: &&PathBuf| path.components().all(|part| matches!(part, std::path::Component::Normal(_)));
    for path in earlier.iter().filter(is_inside) {
        // One that is gone already is as good.
        let _ = fs::remove_file(folder.join(path));
    }
    let paths: Vec<_> = files.iter().map(|file| file.path.display().to_string()).collect();
    write(&folder.join(LISTING), &paths.join("\n"))?;
    files.iter().try_for_each(|file| write(&folder.join(&file.path), &file.text))?;
    output.result(
        &json!({"folder": folder.display().to_string(), "files": paths}),
        &format!("Wrote {} to {}\n", count(files.len(), "file"), folder.display()),
    );
    Ok(ExitCode::SUCCESS)
}

pub fn write(path: &std::path::Path, text: &str) -> anyhow::Result<()> {
    let written = path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(path, text));
    written.with_context(|| format!("cannot write {}", path.display()))
}
