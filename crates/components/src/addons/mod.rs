//! The user's own manifests and charts.
//!
//! They are all one part, which prunes only at its end. So no add-on's name is a part's, and an
//! object stays in place whichever add-on it moves to.

mod namespaces;

use std::collections::HashMap;

use kubewright_artifacts::{Digest, Document};
use kubewright_resources::api::{Condition, Item, ObjectRef, Part, Release};
use kubewright_spec::{Addon, Location};

use crate::manifest::Manifest;
use crate::{Cluster, Error, Input};

pub(crate) fn inputs(cluster: &Cluster<'_>) -> Result<Vec<Input>, Error> {
    cluster.spec.addons.iter().map(input).collect()
}

/// Comes after all of Kubewright's `own` parts, and may not have any of their objects.
pub(crate) fn api_part(cluster: &Cluster<'_>, own: &[Part]) -> Result<Option<Part>, Error> {
    let addons = &cluster.spec.addons;
    let read = addons.iter().map(|addon| Ok(Part::new(&addon.name, items(cluster, addon)?)));
    let mut parts = read.collect::<Result<Vec<_>, Error>>()?;
    namespaces::place(addons, &mut parts);
    let mut items = namespaces::gather(addons, &mut parts, own);
    refuse_shared(own, &parts)?;
    items.extend(parts.into_iter().flat_map(|part| part.items));
    Ok((!addons.is_empty()).then(|| Part::new("add-ons", items).after(own.iter().map(|part| &*part.name))))
}

fn digest(addon: &Addon) -> Result<Option<Digest>, Error> {
    let digest = addon.sha256.as_ref().map(|hex| format!("sha256:{hex}").parse());
    digest.transpose().map_err(|error| Error(format!("add-on `{}`: {error}", addon.name)))
}

fn input(addon: &Addon) -> Result<Input, Error> {
    let digest = digest(addon)?;
    Ok(match (&addon.manifest, &addon.chart) {
        (Some(Location::Path(path)), _) => Input::File(path.clone()),
        (Some(Location::Url(url)), _) => Input::Document(Document { url: url.clone(), digest }),
        (_, Some(Location::Path(path))) => Input::ChartFile(path.clone()),
        (_, Some(Location::Url(url))) => Input::Chart(Document { url: url.clone(), digest }),
        (None, None) => return Err(Error(format!("add-on `{}` has nothing to install", addon.name))),
    })
}

fn items(cluster: &Cluster<'_>, addon: &Addon) -> Result<Vec<Item>, Error> {
    let input = input(addon)?;
    let check = |found: Digest| match digest(addon)? {
        Some(wanted) if wanted != found => Err(Error(format!(
            "add-on `{}`: {input} has the SHA-256 {}, not {}\nhint: if the file was meant to change, update `sha256`",
            addon.name,
            found.hex(),
            wanted.hex(),
        ))),
        _ => Ok(()),
    };
    if addon.manifest.is_some() {
        check(Digest::of(cluster.inputs.text(&input)?.as_bytes()))?;
        let manifest = Manifest::read(cluster, &input)?;
        // A failed generator leaves an empty file, which must not pass for the wish to delete everything.
        if manifest.0.is_empty() {
            let hint = "hint: to delete its objects, remove the add-on from the cluster file";
            return Err(Error(format!("add-on `{}`: {input} holds no object\n{hint}", addon.name)));
        }
        return Ok(manifest.items());
    }
    let chart = cluster.inputs.chart(&input)?;
    check(chart.digest())?;
    let (name, namespace) = (addon.name.clone(), addon.namespace.clone());
    let release = Release { name, namespace, chart, values: addon.values.clone().into() };
    let ready = Condition::Released(release.reference());
    Ok(vec![Item::Release(release), Item::Await(ready)])
}

/// Two owners of one object would undo each other's work on every run.
fn refuse_shared(own: &[Part], addons: &[Part]) -> Result<(), Error> {
    let own: Vec<_> = own.iter().flat_map(Part::owned).collect();
    let theirs: Vec<(&str, ObjectRef)> =
        addons.iter().flat_map(|addon| addon.owned().map(|object| (&*addon.name, object))).collect();
    let mut owners: HashMap<_, _> = own.iter().map(|object| (object.identity(), None)).collect();
    for (addon, object) in &theirs {
        let finding = match owners.insert(object.identity(), Some(addon)) {
            None => continue,
            Some(None) => "is Kubewright's own\nhint: change it through its component's settings or `patches`".into(),
            Some(Some(other)) => format!("is already in add-on `{other}`\nhint: keep one of the two"),
        };
        return Err(Error(format!("add-on `{addon}`: {object} {finding}")));
    }
    Ok(())
}
