//! From what the cluster has and what it should have to the work between them. Pure.

use std::collections::HashSet;
use std::sync::Arc;

use super::inventory::Record;
use super::state::Live;
use super::{Item, ObjectRef, Part, State};
use crate::{Change, Verb};

/// What one part calls for.
#[derive(Clone, Debug, Default)]
pub struct Work {
    /// The part's name.
    pub part: String,
    /// The parts that it needs.
    pub needs: Vec<String>,
    /// Whether the part is [early](Part::early).
    pub early: bool,
    /// The work, for people.
    pub changes: Vec<Change>,
    /// The items that are not in place, every wait, and one [`Item::Prune`].
    pub(super) items: Vec<Item>,
    pub(super) deletions: Vec<ObjectRef>,
    /// What any part owns.
    pub(super) wanted: Arc<[ObjectRef]>,
    /// The CRDs that no part has any longer. They stay.
    pub(super) orphans: Vec<ObjectRef>,
    pub(super) before: Record,
    pub(super) after: Record,
}

impl Work {
    /// Whether there is nothing to change and nothing to wait for.
    pub fn is_empty(&self) -> bool {
        self.before == self.after && self.items.iter().all(|item| matches!(item, Item::Prune))
    }

    /// Whether the whole part is no longer wanted.
    pub fn is_removal(&self) -> bool {
        self.after == Record::default()
    }
}

/// The work for each part that is no longer wanted, then for each of `parts`, in their order.
pub fn diff(parts: &[Part], state: &State) -> Vec<Work> {
    let owned: Arc<[_]> = parts.iter().flat_map(Part::owned).collect();
    let wanted: HashSet<_> = owned.iter().map(ObjectRef::identity).collect();
    let dropped = state.inventory.0.keys().filter(|name| parts.iter().all(|part| part.name != **name));
    let dropped: Vec<_> = dropped.map(|name| Part::new(name, [])).collect();
    dropped.iter().chain(parts).map(|part| Work { wanted: owned.clone(), ..work(part, state, &wanted) }).collect()
}

fn work(part: &Part, state: &State, wanted: &HashSet<[&str; 4]>) -> Work {
    let before = state.inventory.0.get(&part.name).cloned().unwrap_or_default();
    let mut work = Work { part: part.name.clone(), needs: part.needs.clone(), early: part.early, ..Work::default() };
    work.after.version.clone_from(&part.version);
    work.after.ready_version.clone_from(&part.version);
    work.after.first_version = part.version.as_ref().map(|now| before.first_version.as_ref().unwrap_or(now).clone());
    work.after.objects = part.owned().collect();

    for item in &part.items {
        let change = match item {
            Item::Object(object) => object_change(&object.reference(), state),
            Item::Namespace(name) => {
                let namespace = ObjectRef::namespace(name);
                (!state.live.contains_key(&namespace)).then(|| Change::new(Verb::Create, namespace))
            }
            Item::Provision(provision) => {
                work.after.provisions.insert(provision.name.clone(), provision.from.clone());
                let whole = provision.creates.iter().all(|made| state.live.contains_key(made));
                let current = before.provisions.get(&provision.name) == Some(&provision.from);
                let verb = if whole { Verb::Update } else { Verb::Create };
                (!whole || !current).then(|| Change::new(verb, &provision.name))
            }
            Item::Release(release) => release.change(state.releases.get(&release.reference())),
            Item::Absent(object) => state.live.contains_key(object).then(|| Change::new(Verb::Remove, object)),
            Item::Await(_) | Item::Prune => {
                work.items.push(item.clone());
                None
            }
        };
        work.items.extend(change.is_some().then(|| item.clone()));
        work.changes.extend(change);
    }
    if !work.items.iter().any(|item| matches!(item, Item::Prune)) {
        work.items.push(Item::Prune);
    }

    let unwanted = before.objects.iter().rev().filter(|object| !wanted.contains(&object.identity()));
    work.orphans = unwanted.clone().filter(|object| object.kind == "CustomResourceDefinition").cloned().collect();
    work.deletions = unwanted.filter(|object| !object.holds_data()).cloned().collect();
    work.changes.extend(work.deletions.iter().map(|object| Change::new(Verb::Remove, object)));
    Work { before, ..work }
}

fn object_change(object: &ObjectRef, state: &State) -> Option<Change> {
    let update = Change::new(Verb::Update, object);
    match state.live.get(object) {
        None => Some(Change::new(Verb::Create, object)),
        Some(Live::Current) => None,
        Some(Live::Differs(None) | Live::Immutable(_)) => Some(update),
        Some(Live::Differs(Some((live, next)))) => Some(update.diffing(&live.shown(), &next.shown())),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::api::Object;

    fn planned(recorded: &[ObjectRef], wanted: &[ObjectRef]) -> Vec<String> {
        let mut state = State::default();
        state.inventory.0.entry("old".into()).or_default().objects = recorded.to_vec();
        state.live.extend(recorded.iter().chain(wanted).map(|object| (object.clone(), Live::Current)));
        let object =
            |it: &ObjectRef| json!({"apiVersion": it.api_version, "kind": it.kind, "metadata": {"name": it.name}});
        let part = Part::new("new", wanted.iter().map(|it| Item::Object(Object(object(it)))));
        diff(&[part], &state).into_iter().flat_map(|work| work.changes).map(|change| change.resource).collect()
    }

    #[test]
    fn pruning_goes_backwards_and_spares_what_holds_data() {
        let kinds = ["Namespace", "CustomResourceDefinition", "Deployment", "PersistentVolumeClaim", "Pool"];
        assert_eq!(planned(&kinds.map(|kind| ObjectRef::new("v1", kind, "", "a")), &[]), ["Pool a", "Deployment a"]);
    }

    #[test]
    fn an_object_that_moves_to_another_part_or_version_is_kept() {
        let pool = |version| [ObjectRef::new(version, "Pool", "", "a")];
        assert_eq!(planned(&pool("x.io/v1beta1"), &pool("x.io/v1")), [""; 0]);
    }
}
