//! Scripts, run on this machine.
#![cfg(test)]

use std::time::Duration;

use kubewright_remote::{Error, Local, Remote, Script};

async fn here() -> Box<dyn Remote> {
    Box::new(Local::connect(None).await.expect("these tests need root, or sudo without a password"))
}

#[tokio::test]
async fn arguments_stay_text() {
    let awkward = ["it's", "$(false) `false` $HOME", "a\nb\n", r"\n \c \0101 %s %b", "# no comment", "", "-n", "é\r"];
    // A long script is read in another way.
    for words in [awkward.to_vec(), awkward.repeat(200)] {
        let script = Script::new("each() { printf '<%s>' \"$@\"; cat; }").call("each", &words);
        let expected: String = words.iter().map(|text| format!("<{text}>")).collect();
        assert_eq!(here().await.feed(&script, &b"input"[..]).await.unwrap(), expected + "input");
    }
}

#[tokio::test]
async fn input_reaches_the_script_whole() {
    let input = b"kubewright:not a script\n\0".repeat(100_000);
    let counted = here().await.feed(&Script::new("").call("wc", ["-c"]), &input[..]).await.unwrap();
    assert_eq!(counted.trim(), input.len().to_string());
}

#[tokio::test]
async fn the_first_failure_ends_the_script_and_is_reported() {
    let script = Script::new("fail() { echo broken >&2; false; }").then("fail").call("echo", ["later"]);
    assert!(matches!(here().await.run(&script).await, Err(Error::Failed(message)) if message == "broken"));
}

#[tokio::test]
async fn a_script_that_does_not_end_meets_its_deadline() {
    let (_open, silent) = tokio::io::duplex(1);
    let script = Script::new("").then("cat").within(Duration::from_millis(50));
    assert!(matches!(here().await.feed(&script, silent).await, Err(Error::Deadline(_))));
}
