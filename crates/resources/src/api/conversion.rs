//! CRDs outlive their parts, but their conversion webhooks do not.

use serde_json::json;

use super::state::DIGEST_ANNOTATION;
use super::{ApiError, Client, ObjectRef};

/// Turns off the conversion webhook of `crd` if its Service is among `deletions`. A dead one fails requests for the
/// CRD's other versions, and stalls whatever lists them.
pub(super) async fn retire(client: &Client, crd: &ObjectRef, deletions: &[ObjectRef]) -> Result<(), ApiError> {
    let live = client.get(crd).await?.unwrap_or_default();
    let service = &live["spec"]["conversion"]["webhook"]["clientConfig"]["service"];
    let [namespace, name] = ["namespace", "name"].map(|field| service[field].as_str().unwrap_or_default());
    if !deletions.contains(&ObjectRef::new("v1", "Service", namespace, name)) {
        return Ok(());
    }
    // Without its digest, the CRD is applied afresh if the part returns.
    let patch = json!({
        "metadata": {"annotations": {DIGEST_ANNOTATION: null}},
        "spec": {"conversion": {"strategy": "None", "webhook": null}},
    });
    client.merge(crd, &patch).await
}
