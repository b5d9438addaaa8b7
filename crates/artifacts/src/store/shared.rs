//! State that concurrent callers share, by key.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, Mutex, PoisonError};

use tokio::sync::OnceCell;

use crate::Error;

/// One shared value for each key, made when it is first asked for.
#[derive(Debug)]
pub(super) struct Slots<K, V>(Mutex<HashMap<K, Arc<V>>>);

impl<K, V> Default for Slots<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Eq + Hash, V: Default> Slots<K, V> {
    pub(super) fn get(&self, key: K) -> Arc<V> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).entry(key).or_default().clone()
    }
}

/// Outcomes by key. A failure is kept too, or a hundred hosts would each sit through the same retries in turn.
pub(super) type Outcomes<K, T> = Slots<K, OnceCell<Result<T, Error>>>;

impl<K: Eq + Hash, T: Clone> Outcomes<K, T> {
    /// Runs `work` unless another caller has run or is running the work for `key`.
    pub(super) async fn once(&self, key: K, work: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
        self.get(key).get_or_init(|| work).await.clone()
    }
}
