use proptest::prelude::*;

use super::*;
use crate::recovery::bolt::tests::{database, stretch};
use crate::recovery::seeded;

const KEY: &str = "/etc/kubernetes/pki/ca.key";

/// The files of format 1, as `backup.sh` writes them.
fn files() -> Vec<(String, Vec<u8>)> {
    let database = database(42, None);
    vec![
        ("backup.json".into(), br#"{"format": 1, "taken": 1799070000}"#.into()),
        ("member.json".into(), include_bytes!("../../../../components/tests/member-1.json").into()),
        (format!("files{KEY}"), b"a key\n".into()),
        (ETCD.into(), [&database, &Sha256::digest(&database)[..]].concat()),
    ]
}

fn pack(mut files: Vec<(String, Vec<u8>)>) -> Vec<u8> {
    let line = |(name, bytes): &(String, Vec<u8>)| format!("{}  {name}\n", hex::encode(Sha256::digest(bytes)));
    files.insert(0, (SUMS.into(), files.iter().map(line).collect::<String>().into()));
    let mut archive = tar::Builder::new(Vec::new());
    for (name, bytes) in files {
        let mut header = tar::Header::new_gnu();
        header.set_size(bytes.len() as u64);
        archive.append_data(&mut header, name, &bytes[..]).unwrap();
    }
    archive.into_inner().unwrap()
}

fn read(bytes: &[u8]) -> Result<(i64, String, String, Vec<u8>), String> {
    let backup = Backup::read(stretch(bytes).file)?;
    let Snapshot::Etcd(bytes, _) = &backup.snapshot else { panic!("it has become SQLite") };
    let snapshot = bytes.read(0, bytes.size).unwrap();
    Ok((backup.taken, format!("{:?}", backup.member), backup.file(KEY).into(), snapshot))
}

#[test]
fn format_1_reads() {
    let backup = Backup::read(stretch(&pack(files())).file).unwrap();
    assert_eq!((backup.taken, backup.file(KEY)), (1_799_070_000, "a key"));
    assert!(matches!(backup.snapshot, Snapshot::Etcd(_, 42)));
}

#[test]
fn each_refusal_names_its_cause() {
    let refusal = |edit: fn(&mut Vec<(String, Vec<u8>)>)| {
        let mut files = files();
        edit(&mut files);
        read(&pack(files)).unwrap_err()
    };
    assert!(refusal(|files| files[0].1 = br#"{"format": 2}"#.into()).starts_with("it has format 2"));
    assert_eq!(refusal(|files| drop(files.pop())), "it has no snapshot");
    assert_eq!(refusal(|files| files[3].1[9000] ^= 1), "its snapshot does not match the hash that etcd gave it");
    assert_eq!(refusal(|files| files.extend(vec![files[2].clone(); 300])), "it has more than 256 files");
    assert_eq!(read(&database(1, None)).unwrap_err(), "it is cut short, or is no tar file");
    assert_eq!(read(b"").unwrap_err(), "it has no backup.json");
}

proptest! {
    #![proptest_config(seeded(500))]

    #[test]
    fn a_damaged_backup_is_refused_or_means_the_same(
        flips in prop::collection::vec((prop_oneof![0..6000usize, 0..32_000usize], 1..=255u8), 0..3),
        cut in prop::option::weighted(0.3, 0..33_000usize),
    ) {
        let whole = pack(files());
        let mut bytes = whole.clone();
        flips.into_iter().for_each(|(at, bits)| bytes[at % whole.len()] ^= bits);
        bytes.truncate(cut.unwrap_or(usize::MAX));
        if let Ok(meaning) = read(&bytes) {
            prop_assert!(meaning == read(&whole).unwrap());
        }
    }
}
