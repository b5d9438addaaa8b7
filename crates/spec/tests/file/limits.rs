//! Large files load, oversized ones are refused, and no input panics.

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

use crate::{FULL, assert_problems, file_with, parse};

#[test]
fn five_thousand_hosts_load() {
    let mut blocks = "network: {pods: 10.128.0.0/11}\nhosts:\n- {address: first, role: control-plane}".to_owned();
    for n in 1..5000 {
        let ip = format!("10.1.{}.{}", n / 250, n % 250 + 1);
        blocks +=
            &format!("\n- {{address: {ip}, role: worker, name: w{n}, nodeAddresses: [{ip}], labels: {{n: {n}}}}}");
    }
    assert_eq!(parse(&file_with(&blocks)).unwrap().hosts.len(), 5000);
}

#[test]
fn files_past_a_limit_are_refused() {
    assert_problems(&"#".repeat((4 << 20) + 1), &["larger than 4 MiB"]);
    assert_problems(&"[".repeat(100_000), &["more than 32 levels"]);
    assert_problems(&"- ".repeat(100_000), &["more than 32 levels"]);

    let doubling: String = (1..64).map(|n| format!("- &a{n} [*a{0}, *a{0}]\n", n - 1)).collect();
    assert_problems(&format!("- &a0 x\n{doubling}"), &["more than 500000 keys and values"]);
    assert_problems(&format!("[&a {}{}]", "x".repeat(1 << 16), ", *a".repeat(300)), &["16 MiB of text"]);
}

const PIECES: &[&str] = &[
    "",
    "~",
    "[]",
    "{}",
    "[~]",
    "[[a]]",
    "{a: b}",
    "0",
    "-1",
    "99999999999999999999",
    "é",
    "\t",
    "\n",
    "<<",
    "&a",
    "*a",
    "!x",
    "'",
    "---",
    "0.0.0.0/0",
    "'::/0'",
    "'::1/128'",
    "10.77.0.10",
    "true",
    "external",
    "worker",
    "{pools: [x]}",
];

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 512,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_edit_gives_a_spec_or_placed_problems(
        edits in prop::collection::vec((any::<Index>(), select(PIECES)), 1..4),
    ) {
        let is_separator = |c| " ,\n[]{}".contains(c);
        let mut text = FULL.to_owned();
        for (index, piece) in edits {
            let words: Vec<_> = text.split(is_separator).filter(|word| !word.is_empty()).collect();
            text = text.replacen(index.get(&words), piece, 1);
        }
        for problem in parse(&text).err().into_iter().flat_map(|invalid| invalid.problems) {
            prop_assert!((1..=text.lines().count() + 1).contains(&problem.line), "{problem:?}");
            prop_assert!(!problem.remedy.is_empty() && !problem.remedy.contains("bug"), "{problem:?}");
        }
    }

    #[test]
    fn no_text_panics(text in any::<String>()) {
        prop_assert!(parse(&text).is_err());
    }
}
