//! `kubeconfig`

mod merge;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::anyhow;
use kubewright_cluster::{Error, Problem};
use secrecy::ExposeSecret;
use serde_json::json;

use crate::arguments::Common;
use crate::ui::{Failure, Output};

#[derive(clap::Args)]
pub struct Arguments {
    /// Add it to $KUBECONFIG or ~/.kube/config, as a context named after the cluster
    #[arg(long)]
    merge: bool,
    /// Another name for that context
    #[arg(long, value_name = "NAME", requires = "merge", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    context: Option<String>,
}

pub async fn run(common: &Common, own: &Arguments, output: &Output) -> Result<ExitCode, Failure> {
    let spec = common.spec()?;
    common.refuse_limit()?;
    let kubeconfig = common.connect(&spec, output).await?.kubeconfig().await?;
    // The parser's message would quote the key.
    let document: serde_json::Value =
        serde_saphyr::from_str(kubeconfig.expose_secret()).map_err(|_| anyhow!("the host's kubeconfig is not YAML"))?;
    if !own.merge {
        output.result(&document, kubeconfig.expose_secret());
        return Ok(ExitCode::SUCCESS);
    }

    let name = own.context.as_ref().unwrap_or(&spec.name);
    let merged = merge::merge(&users_files()?, name, &document).map_err(Error::from)?;
    let file = merged.file.display().to_string();
    let mut text = match merged.changed {
        true => format!("Wrote the context {name} to {file}.\n"),
        false => format!("{file} has the context {name} already.\n"),
    };
    text.extend(merged.backup.iter().map(|backup| format!("The file as it was is {}.\n", backup.display())));
    if !merged.is_current {
        text += &format!("`kubectl config use-context {name}` switches to it.\n");
    }
    let document = json!({"file": file, "context": name, "changed": merged.changed, "current": merged.is_current});
    output.result(&document, &text);
    Ok(ExitCode::SUCCESS)
}

/// The files that kubectl reads.
fn users_files() -> Result<Vec<PathBuf>, Error> {
    let listed = std::env::var_os("KUBECONFIG").unwrap_or_default();
    let files: Vec<_> = std::env::split_paths(&listed).filter(|path| !path.as_os_str().is_empty()).collect();
    if !files.is_empty() {
        return Ok(files);
    }
    let home = std::env::home_dir().ok_or_else(|| Problem::new("there is no home folder").hint("set `KUBECONFIG`"))?;
    Ok(vec![home.join(".kube/config")])
}
