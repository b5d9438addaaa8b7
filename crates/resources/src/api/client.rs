//! Requests for objects of any kind.

use std::collections::HashMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::APIResourceList;
use kube::api::{DeleteParams, GetParams, ListParams, Patch, PatchParams};
use kube::core::Request;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::sync::Mutex;

use super::{Object, ObjectRef};
use crate::wait::Unmet;

/// The field manager of everything that Kubewright applies.
pub(super) const MANAGER: &str = "kubewright";
const DISCOVERY_DEADLINE: std::time::Duration = std::time::Duration::from_secs(5);

/// A request that failed.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct ApiError {
    /// The HTTP status, if the server answered.
    pub code: Option<u16>,
    message: String,
}

impl ApiError {
    /// Whether an admission webhook answered, and said no.
    pub(super) fn is_denial(&self) -> bool {
        self.message.starts_with("admission webhook") && self.message.contains("denied the request")
    }

    /// The field that can't be changed, if that is why the request was refused.
    pub(super) fn immutable_field(&self) -> Option<&str> {
        let phrases =
            ["is immutable", "updates to statefulset spec", "pod updates may not change", "cannot change roleRef"];
        let is_about_that = self.code == Some(422) && phrases.iter().any(|phrase| self.message.contains(phrase));
        let (_, causes) = self.message.split_once(" is invalid: ").filter(|_| is_about_that)?;
        causes.trim_start_matches('[').split(": ").next()
    }
}

impl From<kube::Error> for ApiError {
    fn from(error: kube::Error) -> Self {
        if let kube::Error::Api(status) = error {
            return Self { code: Some(status.code), message: status.message.trim().to_owned() };
        }
        let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
        Self { code: None, message: causes.last().map(ToString::to_string).unwrap_or_default() }
    }
}

impl From<kube::core::request::Error> for ApiError {
    fn from(error: kube::core::request::Error) -> Self {
        Self { code: Some(400), message: error.to_string() }
    }
}

impl From<ApiError> for Unmet {
    /// A server that is starting, a webhook that is not up and a kind that is not served yet may all pass.
    fn from(error: ApiError) -> Self {
        // Server-side apply reports a field that the schema lacks as an internal error.
        let off_schema = error.message.contains("failed to create typed patch object");
        match error.code {
            Some(400 | 403 | 413 | 422) => Self::Ever(error.message),
            _ if off_schema => Self::Ever(error.message),
            _ => Self::Yet(error.message),
        }
    }
}

fn unless_absent<T>(result: Result<T, ApiError>) -> Result<Option<T>, ApiError> {
    match result {
        Err(ApiError { code: Some(404), .. }) => Ok(None),
        result => result.map(Some),
    }
}

/// An API server.
pub struct Client {
    kube: kube::Client,
    /// The kinds that each API version was last seen to serve.
    served: Mutex<HashMap<String, APIResourceList>>,
}

impl Client {
    /// Wraps a connection.
    pub fn new(kube: kube::Client) -> Self {
        Self { kube, served: Mutex::default() }
    }

    /// The connection, for typed requests.
    pub fn kube(&self) -> kube::Client {
        self.kube.clone()
    }

    /// An object, unless it or its kind does not exist.
    pub async fn get(&self, object: &ObjectRef) -> Result<Option<Value>, ApiError> {
        self.get_by(object, |request| request.get(&object.name, &GetParams::default())).await
    }

    /// Like [`get`](Self::get), for the metadata alone.
    pub(super) async fn get_metadata(&self, object: &ObjectRef) -> Result<Option<Value>, ApiError> {
        self.get_by(object, |request| request.get_metadata(&object.name, &GetParams::default())).await
    }

    /// The objects of the kind and in the namespace of `like` that match a label selector.
    pub async fn list(&self, like: &ObjectRef, selector: &str) -> Result<Vec<Value>, ApiError> {
        let list = self.get_by(like, |request| request.list(&ListParams::default().labels(selector))).await?;
        Ok(match list.and_then(|mut list| list.get_mut("items").map(Value::take)) {
            Some(Value::Array(items)) => items,
            _ => Vec::new(),
        })
    }

    /// Applies an object on the server's side, taking over its fields and refusing unknown ones.
    pub async fn apply(&self, object: &Object) -> Result<Value, ApiError> {
        self.apply_as(object, MANAGER, false).await
    }

    pub(super) async fn apply_as(&self, object: &Object, manager: &str, dry_run: bool) -> Result<Value, ApiError> {
        let reference = object.reference();
        let parameters = PatchParams { dry_run, ..PatchParams::apply(manager).force().validation_strict() };
        self.send(self.collection(&reference).await?.patch(&reference.name, &parameters, &Patch::Apply(&object.0))?)
            .await
    }

    /// Merges `patch` into an object, if it exists.
    pub(super) async fn merge(&self, object: &ObjectRef, patch: &Value) -> Result<(), ApiError> {
        let parameters = PatchParams::default();
        self.get_by(object, |request| request.patch(&object.name, &parameters, &Patch::Merge(patch))).await.map(drop)
    }

    /// Deletes an object, if it exists.
    pub async fn delete(&self, object: &ObjectRef) -> Result<(), ApiError> {
        self.get_by(object, |request| request.delete(&object.name, &DeleteParams::background())).await.map(drop)
    }

    /// Whether the server lists the kind of `like`, under the plural that the name of `crd` begins with.
    pub(super) async fn serves(&self, like: &ObjectRef, crd: &str) -> bool {
        let listed = tokio::time::timeout(DISCOVERY_DEADLINE, self.collection(like)).await;
        matches!(listed, Ok(Ok(all)) if all.url_path.rsplit('/').next() == crd.split('.').next())
    }

    /// Whether one of `others` names the same object. The namespace does not count for a kind that has none.
    pub(super) async fn is_among(&self, object: &ObjectRef, others: &[ObjectRef]) -> Result<bool, ApiError> {
        let [group, kind, namespace, name] = object.identity();
        let namesakes =
            others.iter().map(ObjectRef::identity).filter(|it| [it[0], it[1], it[3]] == [group, kind, name]);
        let namespaces: Vec<_> = namesakes.map(|[_, _, namespace, _]| namespace).collect();
        if namespaces.is_empty() || namespaces.contains(&namespace) {
            return Ok(!namespaces.is_empty());
        }
        Ok(unless_absent(self.collection(object).await)?.is_some_and(|all| !all.url_path.contains("/namespaces/")))
    }

    async fn get_by(
        &self,
        object: &ObjectRef,
        build: impl FnOnce(Request) -> Result<http::Request<Vec<u8>>, kube::core::request::Error>,
    ) -> Result<Option<Value>, ApiError> {
        let Some(collection) = unless_absent(self.collection(object).await)? else { return Ok(None) };
        unless_absent(self.send(build(collection)?).await)
    }

    async fn send<T: DeserializeOwned>(&self, request: http::Request<Vec<u8>>) -> Result<T, ApiError> {
        Ok(self.kube.request(request).await?)
    }

    /// The URL of the objects of a kind, by the server's own account of its kinds.
    async fn collection(&self, object: &ObjectRef) -> Result<Request, ApiError> {
        let version = &object.api_version;
        let root = format!("/{}/{version}", if version.contains('/') { "apis" } else { "api" });
        let find = |list: &APIResourceList| {
            let kind = list.resources.iter().find(|kind| kind.kind == object.kind && !kind.name.contains('/'))?;
            let scope = if kind.namespaced { format!("/namespaces/{}", object.identity()[2]) } else { String::new() };
            Some(Request::new(format!("{root}{scope}/{}", kind.name)))
        };
        let mut served = self.served.lock().await;
        if let Some(collection) = served.get(version).and_then(find) {
            return Ok(collection);
        }
        let unserved = || ApiError { code: Some(404), message: format!("the API has no {} in {version}", object.kind) };
        let list = self.send(Request::new(&root).list(&ListParams::default())?).await;
        let list = unless_absent(list)?.ok_or_else(unserved)?;
        find(served.entry(version.clone()).insert_entry(list).get()).ok_or_else(unserved)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_webhook_that_is_not_up_yet_is_waited_for_and_a_bad_object_is_not() {
        let unmet = |code, message: &str| Unmet::from(ApiError { code: Some(code), message: message.into() });
        let early = "Internal error occurred: failed calling webhook \"ipaddresspoolvalidationwebhook.metallb.io\"";
        assert!(matches!(unmet(500, early), Unmet::Yet(_)));
        assert!(matches!(unmet(422, "IPAddressPool.metallb.io \"a\" is invalid"), Unmet::Ever(_)));
    }
}
