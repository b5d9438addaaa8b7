//! Seeded tests of the parsers, and checks of the tables.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};
use serde_json::Value as Json;

use crate::data::{Data, Source};
use crate::jinja::Evaluator;
use crate::projects::PROJECTS;
use crate::read::words::{self, Syntax};
use crate::read::{ini, literal, pattern, yaml};
use crate::translate::table::{Fate, names};
use crate::translate::{connection, values};
use crate::{Inventory, Vault, limits};

/// Text made of a syntax's own pieces, with some that are foreign to it.
fn soup(pieces: &'static str) -> impl Strategy<Value = String> {
    let pieces: Vec<_> = pieces.split('|').chain(["é", "\u{2028}", "\\", "\t", " ", "'", "\""]).collect();
    vec(select(pieces), 0..24).prop_map(|pieces| pieces.concat())
}

fn quoted(word: &str) -> String {
    format!("'{}'", word.replace('\'', r"'\''"))
}

proptest! {
    #![proptest_config(Config { cases: 1000, rng_seed: RngSeed::Fixed(6), failure_persistence: None, ..Config::default() })]

    #[test]
    fn any_ini_is_read_or_refused_at_one_of_its_lines(text in soup("\n|\n|\n[a]\n|\n[b:children]\n|\n[a:vars]\n|a|b|all|[|]|:|=|#|;|1|[1:3]|ansible_group_priority=")) {
        let source = Source::named("hosts");
        let mut inventory = Inventory::new(&source.origin).unwrap();
        match ini::read(&mut inventory, &text, &source) {
            Ok(()) => {
                inventory.settle(&source.origin).unwrap();
                prop_assert_eq!(inventory.members("all").len(), inventory.hosts.len());
            }
            Err(problem) => prop_assert!((1..=text.lines().count()).contains(&problem.origin.line)),
        }
    }

    #[test]
    fn any_pattern_is_refused_or_within_the_limit(text in soup("[|[|]|]|:|:|0|1|9|99999999999|a|Z|-|.|[0:30]")) {
        if let Ok((hosts, _)) = pattern::expand(&text) {
            prop_assert!(hosts.len() <= limits::HOSTS && hosts.iter().all(|host| !host.contains('[')));
        }
    }

    #[test]
    fn a_range_names_each_of_its_steps(first in 0..50_usize, last in 0..200_usize, step in 1..9_usize, port in 1..9999_i64) {
        let wanted = (first..=last).step_by(step).map(|number| format!("n{number:03}.x")).collect();
        prop_assert_eq!(pattern::expand(&format!("n[{first:03}:{last:03}:{step}].x:{port}")), Ok((wanted, Some(port))));
    }

    #[test]
    fn any_value_is_a_literal_or_its_own_text(text in soup("[|]|(|)|{|}|,|:|1|0x|_|-|.|e|True|#|\\u|\\x4")) {
        prop_assert!(literal::parse(&text).is_some() || literal::value(&text) == Data::text(&text));
    }

    #[test]
    fn any_yaml_is_read_or_refused_at_a_line(text in soup("\n|\n  |- |a: |<<: |&x |*x|[|]|{|}|,|!vault |0x|1:|_|.|---")) {
        if let Err(problem) = yaml::parse(&text, &Source::named("all.yml").origin) {
            prop_assert!(problem.origin.line > 0);
        }
    }

    #[test]
    fn quoted_words_come_back_whole(wanted in vec(soup("a|#|\n|{{|}}|=|-"), 0..5)) {
        let line = wanted.iter().map(|word| quoted(word)).collect::<Vec<_>>().join(" ");
        for syntax in [Syntax::Arguments, Syntax::Commented, Syntax::Jinja] {
            prop_assert_eq!(words::split(&line, syntax), Ok(wanted.clone()));
        }
    }

    #[test]
    fn flags_come_back_however_they_are_written(wanted in vec(("[a-z]{1,3}", soup("a|=|,|#|$x"), select(vec!["=", " ", " \\\n "])), 0..5)) {
        let line: String = wanted.iter().map(|(name, value, gap)| format!(" --{name}{gap}{}", quoted(value))).collect();
        prop_assert_eq!(values::flags(&line), Ok(wanted.into_iter().map(|(name, value, _)| (name, value)).collect()));
    }

    #[test]
    fn any_argument_string_is_flags_or_refused(line in soup("--|-|a|-arg|=|\n|{{|}}")) {
        if let Ok(flags) = values::flags(&line) {
            prop_assert!(flags.len() <= words::split(&line, Syntax::Arguments).unwrap().len());
        }
    }

    #[test]
    fn any_template_has_a_value_or_a_place(text in soup("{{|{{ |}}| }}|{%|%}|{|}|[|]|set x = |a|b|.|0|-|(|)|ansible_facts|hostvars")) {
        let source = Source::named("hosts");
        let mut inventory = Inventory::new(&source.origin).unwrap();
        let host = inventory.add_host("h", 0, None, &source.origin).unwrap();
        inventory.set_on_host(host, "a".into(), source.variable(1, Data::text(&text))).unwrap();
        let evaluator = Evaluator::new(inventory, Default::default(), Vault::default());
        if let Err(failure) = evaluator.get(host, "a") {
            prop_assert_eq!(crate::Problem::from(failure).origin.line, 1);
            prop_assert!(evaluator.salvage(host, "a").is_some());
        }
    }
}

/// Whether the schema at `node` has the dotted `path`, or takes anything from some point of it on.
fn has(root: &Json, node: &Json, path: &[&str]) -> bool {
    let Some((key, rest)) = path.split_first() else { return true };
    let reference = node["$ref"].as_str().and_then(|name| root.pointer(&name[1..]));
    let mut inner = reference
        .into_iter()
        .chain(node.get("items"))
        .chain(["anyOf", "oneOf", "allOf"].into_iter().flat_map(|key| values::items(&node[key])));
    let is_open = node.get("properties").is_none() && node["type"].to_string().contains("object");
    is_open
        || node["properties"].get(key.trim_end_matches("[]")).is_some_and(|child| has(root, child, rest))
        || inner.any(|node| has(root, node, path))
}

#[test]
fn every_row_counts_and_names_settings_that_exist() {
    let schema = serde_json::json!(kubewright_spec::manual::json_schema());
    assert!(!has(&schema, &schema, &["network", "calico", "nothing"]));
    for project in PROJECTS {
        let rows: Vec<_> =
            [&connection::TABLE].into_iter().chain(project.table).flat_map(|section| section.rows).collect();
        for (index, row) in rows.iter().enumerate() {
            for variable in row.variables.split(' ').filter(|name| !name.contains('*')) {
                assert!(
                    !rows[..index].iter().any(|earlier| names(earlier.variables, variable)),
                    "{variable} is hidden"
                );
            }
            if let Fate::Copied(settings, _) | Fate::Read(settings) = row.fate {
                for setting in settings.split_whitespace() {
                    assert!(has(&schema, &schema, &setting.split('.').collect::<Vec<_>>()), "there is no {setting}");
                }
            }
        }
    }
}
