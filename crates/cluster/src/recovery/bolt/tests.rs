//! Over databases that are made up here. The lab's tests give real ones to a real etcd.

use std::io::Write;

use proptest::prelude::*;

use super::*;
use crate::recovery::founder::Founder;
use crate::recovery::seeded;

const PAGE: usize = 4096;

pub(in crate::recovery) fn stretch(bytes: &[u8]) -> Stretch {
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(bytes).unwrap();
    Stretch { file, start: 0, size: bytes.len() as u64 }
}

fn revision(main: u64) -> Vec<u8> {
    [&main.to_be_bytes()[..], b"_", &[0; 8]].concat()
}

/// A database whose keys lie in two leaves below a branch, without a snapshot's hash.
pub(in crate::recovery) fn database(last: u64, compacted: Option<u64>) -> Vec<u8> {
    let keys = |main| Entries::from([(revision(main), (0, b"value".to_vec()))]);
    let mut settings = Entries::from([(b"storageVersion".to_vec(), (0, vec![7; 8]))]);
    settings.extend(compacted.map(|main| (COMPACTIONS[0].to_vec(), (0, revision(main)))));
    let buckets = Entries::from([
        (b"key".to_vec(), (1, [3u64, 0].map(u64::to_le_bytes).concat())),
        (b"meta".to_vec(), (1, [vec![0; HEADER], leaf(0, &settings)].concat())),
    ]);
    let meta = |id: u64| {
        let fields = [id, 4, u64::from_le_bytes(MAGIC_AND_VERSION), PAGE as u64, 2, 0, u64::MAX, 6, id];
        let meta = fields.map(u64::to_le_bytes).concat();
        [&meta[..], &checksum(&meta).to_le_bytes()].concat()
    };
    let branch = [3, BRANCH | 2 << 16, 0, 4, 0, 5].map(u64::to_le_bytes).concat();
    let pages = [meta(0), meta(1), leaf(2, &buckets), branch, leaf(4, &keys(1)), leaf(5, &keys(last))];
    pages.into_iter().flat_map(|page| page.into_iter().chain(std::iter::repeat(0)).take(PAGE)).collect()
}

fn raise(bytes: &[u8], revision: u64) -> io::Result<Vec<u8>> {
    let founder = Founder { name: "cp1", peer_url: "https://10.77.0.11:2380", began: 1 };
    let Splice { head, kept, tail } = founder.database(&Database::open(&stretch(bytes))?, revision)?;
    Ok([&head, &bytes[kept.start as usize..kept.end as usize], &tail].concat())
}

#[test]
fn a_torn_meta_page_is_passed_over() {
    for torn in [0, PAGE] {
        let mut bytes = database(9, None);
        bytes[torn + ROOT] ^= 1;
        assert_eq!(Database::open(&stretch(&bytes)).unwrap().revision().unwrap(), 9);
    }
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn a_restored_database_has_the_new_revision_and_the_old_keys(
        last in 2..1u64 << 50, compacted in prop::option::of(1..1u64 << 50), by in 1..1u64 << 50,
    ) {
        let bytes = database(last, compacted);
        let file = stretch(&bytes);
        let old = Database::open(&file).unwrap();
        let revision = old.revision().unwrap();
        prop_assert_eq!(revision, last.max(compacted.unwrap_or(0)));

        let file = stretch(&raise(&bytes, revision + by).unwrap());
        let new = Database::open(&file).unwrap();
        prop_assert_eq!(new.revision().unwrap(), revision + by);
        prop_assert_eq!(new.bucket(b"key", false).unwrap(), old.bucket(b"key", false).unwrap());
        prop_assert_eq!(new.bucket(b"members", false).unwrap().len(), 1);
        prop_assert_eq!(&new.bucket(b"meta", false).unwrap()[&b"storageVersion"[..]].1, &[7; 8]);
    }

    #[test]
    fn no_damage_causes_a_panic_or_a_loop(
        damage in prop::collection::vec((0..6usize, 0..160usize, prop_oneof![0..7u8, any::<u8>()]), 1..6),
    ) {
        let mut bytes = database(9, Some(3));
        damage.into_iter().for_each(|(page, at, byte)| bytes[page * PAGE + at] = byte);
        if let Ok(revision) = Database::open(&stretch(&bytes)).and_then(|database| database.revision()) {
            let raised = stretch(&raise(&bytes, revision + 1).unwrap());
            prop_assert_eq!(Database::open(&raised).unwrap().revision().unwrap(), revision + 1);
        }
    }
}
