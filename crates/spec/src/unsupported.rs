//! The settings whose features are not built yet. They are refused by name, so that none is ignored.

use crate::Flaw;

const OWN_BALANCER: &str = "leave `loadBalancer` out, and install a load balancer yourself";

/// The key, with `[]` for any index; its refused values, or none for all; and the remedy.
const TABLE: &[(&str, &[&str], &str)] =
    &[("kubernetes.distribution", &["k3s"], "use `kubeadm`"), ("loadBalancer.provider", &["servicelb"], OWN_BALANCER)];

/// The refusal of `key` as such, if its feature is not built.
pub(crate) fn key(key: &str) -> Option<Flaw> {
    let (_, _, remedy) = rows(key).find(|(_, values, _)| values.is_empty())?;
    Some(Flaw::new("is not supported yet", *remedy))
}

/// The refusal of `value` at `key`, if its feature is not built.
pub(crate) fn value(key: &str, value: &str) -> Option<Flaw> {
    let (_, _, remedy) = rows(key).find(|(_, values, _)| values.contains(&value))?;
    Some(Flaw::new(format!("`{value}` is not supported yet"), *remedy))
}

fn rows(key: &str) -> impl Iterator<Item = &'static (&'static str, &'static [&'static str], &'static str)> {
    let pattern = key.split('[').enumerate().map(|(index, part)| match index {
        0 => part,
        _ => part.trim_start_matches(|c: char| c.is_ascii_digit()),
    });
    let pattern = pattern.collect::<Vec<_>>().join("[");
    TABLE.iter().filter(move |(known, _, _)| *known == pattern)
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use serde_json::json;

    use crate::Spec;

    #[test]
    fn every_row_is_refused() {
        for (key, values, _) in super::TABLE {
            let file = key.rsplit('.').fold(json!(values.first().unwrap_or(&"x")), |inner, name| {
                name.strip_suffix("[]").map_or_else(|| json!({name: inner}), |list| json!({list: [inner]}))
            });
            let invalid = Spec::parse(&file.to_string(), Path::new("cluster.yaml")).unwrap_err();
            assert!(invalid.to_string().contains("not supported yet"), "{key}");
        }
    }
}
