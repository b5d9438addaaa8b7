//! The data folder of a new etcd with one member, around an old database.
//!
//! It is what `etcdutl snapshot restore` makes. That tool is in neither k3s nor kubeadm's images
//! of etcd 3.5 and 3.6.4, `etcdctl` has lost the command in 3.6, and a wiped host has nothing at all.

use std::io;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::bolt::{COMPACTIONS, Database, Entries, Splice};

/// The kinds of record in the write-ahead log.
const METADATA: u64 = 1;
const ENTRY: u64 = 2;
const STATE: u64 = 3;
const CRC: u64 = 4;
const SNAPSHOT: u64 = 5;

/// Raft's log has one entry, of term 1, which adds the member.
const FIRST: u64 = 1;

/// The one member.
pub(super) struct Founder<'a> {
    pub(super) name: &'a str,
    pub(super) peer_url: &'a str,
    /// Makes its IDs differ from those of every earlier etcd, whose members it then turns away.
    pub(super) began: i64,
}

/// A protocol buffer.
#[derive(Default)]
struct Message(Vec<u8>);

impl Message {
    fn varint(mut self, mut value: u64) -> Self {
        while value > 0x7F {
            self.0.push(value as u8 | 0x80);
            value >>= 7;
        }
        self.0.push(value as u8);
        self
    }

    /// Numbers in the first fields.
    fn of<const N: usize>(numbers: [u64; N]) -> Self {
        (1..).zip(numbers).fold(Self::default(), |message, (field, number)| message.number(field, number))
    }

    fn number(self, field: u64, value: u64) -> Self {
        self.varint(field << 3).varint(value)
    }

    fn bytes(self, field: u64, bytes: &[u8]) -> Self {
        let mut message = self.varint(field << 3 | 2).varint(bytes.len() as u64);
        message.0.extend(bytes);
        message
    }
}

/// CRC-32C, going on from `previous`.
fn crc(previous: u32, bytes: &[u8]) -> u32 {
    let shift = |crc: u32, _| (crc >> 1) ^ ((crc & 1) * 0x82F6_3B78);
    !bytes.iter().fold(!previous, |crc, byte| (0..8).fold(crc ^ u32::from(*byte), shift))
}

impl Founder<'_> {
    fn id(&self, of: &str) -> u64 {
        let digest = Sha256::digest(format!("{of} {} {}", self.peer_url, self.began));
        digest.iter().take(8).fold(0, |id, byte| id << 8 | u64::from(*byte)) | 1
    }

    fn member(&self) -> Vec<u8> {
        json!({"id": self.id("member"), "peerURLs": [self.peer_url], "name": self.name}).to_string().into()
    }

    /// `member/snap/db`. etcd never reports a revision below that of its last compaction, and tells
    /// watchers from before it to list again, so that one number brings the data to `revision`.
    pub(super) fn database(&self, old: &Database<'_>, revision: u64) -> io::Result<Splice> {
        let id = self.id("member");
        let entry = |key: &[u8], value: &[u8]| (key.to_vec(), (0, value.to_vec()));
        let compacted = [&revision.to_be_bytes()[..], b"_", &[0; 8]].concat();
        let mut meta = old.bucket(b"meta", false)?;
        meta.extend(COMPACTIONS.map(|key| entry(key, &compacted)));
        meta.extend([
            entry(b"consistent_index", &FIRST.to_be_bytes()),
            entry(b"term", &FIRST.to_be_bytes()),
            entry(b"confState", json!({"voters": [id], "auto_leave": false}).to_string().as_bytes()),
        ]);
        let members = Entries::from([entry(format!("{id:x}").as_bytes(), &self.member())]);
        let none = Entries::new;
        // An alarm names a member that is gone, so nothing would ever lift it.
        Ok(old.with([(b"meta", meta), (b"members", members), (b"members_removed", none()), (b"alarm", none())]))
    }

    /// The other files, by their paths below the data folder.
    pub(super) fn files(&self) -> [(String, Vec<u8>); 2] {
        [
            (format!("member/wal/{0:016x}-{0:016x}.wal", 0), self.log()),
            (format!("member/snap/{FIRST:016x}-{FIRST:016x}.snap"), self.raft_snapshot()),
        ]
    }

    fn log(&self) -> Vec<u8> {
        let id = self.id("member");
        let addition = Message::of([0, 0, id]).bytes(4, &self.member());
        let records = [
            (CRC, Message::default()),
            (METADATA, Message::of([id, self.id("cluster")])),
            (SNAPSHOT, Message::of([0, 0])),
            (ENTRY, Message::of([1, FIRST, FIRST]).bytes(4, &addition.0)),
            (STATE, Message::of([FIRST, id, FIRST])),
            (SNAPSHOT, Message::of([FIRST, FIRST]).bytes(3, &Message::of([id]).0)),
        ];
        let (mut log, mut sum) = (Vec::new(), 0);
        for (kind, Message(data)) in records {
            sum = crc(sum, &data);
            let Message(record) = Message::of([kind, sum.into()]).bytes(3, &data);
            let padding = record.len().next_multiple_of(8) - record.len();
            let mark = if padding == 0 { 0 } else { (0x80 | padding as u64) << 56 };
            log.extend([&(record.len() as u64 | mark).to_le_bytes()[..], &record, &[0; 8][..padding]].concat());
        }
        log
    }

    /// Without it, a member that joins would be sent the log alone, and none of the data.
    fn raft_snapshot(&self) -> Vec<u8> {
        let id = self.id("member");
        let own = format!("/0/members/{id:x}");
        let folder = |path: &str, children: Value| json!({"Path": path, "Children": children});
        let urls = json!({"peerURLs": [self.peer_url]}).to_string();
        let member = folder(&own, json!({"raftAttributes": {"Path": format!("{own}/raftAttributes"), "Value": urls}}));
        let members = folder("/0/members", json!({format!("{id:x}"): member}));
        let root = folder("/", json!({"0": folder("/0", json!({"members": members})), "1": folder("/1", json!({}))}));
        let store = json!({"Root": root, "CurrentIndex": FIRST, "CurrentVersion": 2}).to_string();

        let metadata = Message::default().bytes(1, &Message::of([id]).0).number(2, FIRST).number(3, FIRST);
        let Message(snapshot) = Message::default().bytes(1, store.as_bytes()).bytes(2, &metadata.0);
        Message::of([crc(0, &snapshot).into()]).bytes(2, &snapshot).0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_checksum_has_its_published_value_however_the_input_is_divided() {
        assert_eq!([crc(0, b"123456789"), crc(crc(0, b"1234"), b"56789")], [0xE306_9283; 2]);
    }
}
