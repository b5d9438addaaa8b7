//! What a component can ask of the API.

use super::{Condition, Object, ObjectRef, Release};
use crate::Call;

/// Items that are put in place together, in their order.
#[derive(Clone, Debug, Default)]
pub struct Part {
    /// Names the part in progress lines, the inventory and its objects' label: a DNS label.
    pub name: String,
    /// Earlier parts that must be in place and ready first. Absent ones are passed over.
    pub needs: Vec<String>,
    /// What it consists of.
    pub items: Vec<Item>,
    /// The version of what it installs, which later runs keep unless the cluster file names another.
    pub version: Option<String>,
    /// It is applied as soon as the API servers answer, as the API's shared address depends on it. It needs no part.
    pub early: bool,
}

impl Part {
    /// A part that needs no other.
    pub fn new(name: &str, items: impl IntoIterator<Item = Item>) -> Self {
        Self { name: name.into(), items: items.into_iter().collect(), ..Self::default() }
    }

    /// Adds to the parts that this one needs.
    #[must_use]
    pub fn after<'a>(mut self, needs: impl IntoIterator<Item = &'a str>) -> Self {
        self.needs.extend(needs.into_iter().map(Into::into));
        self
    }

    /// The objects that it applies.
    pub fn objects(&self) -> impl Iterator<Item = &Object> {
        self.items.iter().filter_map(|item| match item {
            Item::Object(object) => Some(object),
            _ => None,
        })
    }

    /// The releases that it installs.
    pub fn releases(&self) -> impl Iterator<Item = &Release> {
        self.items.iter().filter_map(|item| match item {
            Item::Release(release) => Some(release),
            _ => None,
        })
    }

    /// The objects and releases that exist because of this part.
    pub fn owned(&self) -> impl Iterator<Item = ObjectRef> {
        self.items.iter().flat_map(|item| match item {
            Item::Object(object) => vec![object.reference()],
            Item::Provision(provision) => provision.creates.clone(),
            Item::Release(release) => vec![release.reference()],
            Item::Absent(_) | Item::Namespace(_) | Item::Await(_) | Item::Prune => Vec::new(),
        })
    }
}

/// One thing in a [`Part`].
#[derive(Clone, Debug)]
pub enum Item {
    /// An object that Kubewright applies, and deletes once no part has it.
    Object(Object),
    /// Objects that a program on a control-plane host makes.
    Provision(Provision),
    /// A namespace that others may own. It is created if it is missing, and never changed or deleted.
    Namespace(String),
    /// A Helm release, which is uninstalled once no part has it. [`Condition::Released`] waits for its pods.
    Release(Release),
    /// Someone else's object, which is deleted if it exists.
    Absent(ObjectRef),
    /// Something that must hold before the next item, and for the part to be ready.
    Await(Condition),
    /// Deletes what the part no longer has at this point, in place of at its end.
    Prune,
}

/// Objects that a program on a control-plane host makes.
#[derive(Clone, Debug)]
pub struct Provision {
    /// Names it in plans and in the inventory.
    pub name: String,
    /// What makes them.
    pub by: Call,
    /// A fingerprint of what they are made from. They are made again when it changes.
    pub from: String,
    /// The objects. They are made again when one is missing, and deleted once no part has them.
    pub creates: Vec<ObjectRef>,
}
