//! `kubeconfig`

use std::process::ExitCode;

use anyhow::anyhow;
use secrecy::ExposeSecret;

use crate::arguments::Common;
use crate::ui::{Failure, Output};

pub async fn run(common: &Common, output: &Output) -> Result<ExitCode, Failure> {
    let spec = common.spec()?;
    common.refuse_limit()?;
    let kubeconfig = common.connect(&spec, output).await?.kubeconfig().await?;
    // The parser's message would quote the key.
    let document: serde_json::Value =
        serde_saphyr::from_str(kubeconfig.expose_secret()).map_err(|_| anyhow!("the host's admin.conf is not YAML"))?;
    output.result(&document, kubeconfig.expose_secret());
    Ok(ExitCode::SUCCESS)
}
