//! etcd's database file, a bbolt B+tree, as far as a restore needs it: its revision, and its small buckets.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::unix::fs::FileExt;

const MAGIC_AND_VERSION: [u8; 8] = [0xED, 0xDA, 0x0C, 0xED, 2, 0, 0, 0];
/// The size of a page's header, of each element after it, and of a bucket's header.
const HEADER: usize = 16;
/// Offsets in a meta page.
const PAGE_SIZE: usize = 24;
const ROOT: usize = 32;
const FREELIST: usize = 48;
const PAGES: usize = 56;
const TRANSACTION: usize = 64;
const CHECKSUM: usize = 72;
const META: usize = 80;

const BRANCH: u64 = 1;
const LEAF: u64 = 2;
/// The keys in the bucket `meta` that hold the revision of the last compaction.
pub(super) const COMPACTIONS: [&[u8]; 2] = [b"finishedCompactRev", b"scheduledCompactRev"];
/// A sound file stays far below these.
const MOST_VISITS: usize = 64;
const LARGEST_NODE: u64 = 256 << 20;

/// A stretch of an open file.
pub(super) struct Stretch {
    pub(super) file: File,
    pub(super) start: u64,
    pub(super) size: u64,
}

impl Stretch {
    pub(super) fn read(&self, at: u64, size: u64) -> io::Result<Vec<u8>> {
        if at.checked_add(size).is_none_or(|end| end > self.size) || size > LARGEST_NODE {
            return Err(damaged());
        }
        let mut bytes = vec![0; size as usize];
        self.file.read_exact_at(&mut bytes, self.start + at).map(|()| bytes)
    }
}

/// A file that is made of `head`, then the `kept` range of an old one, then `tail`.
#[derive(Default)]
pub(super) struct Splice {
    pub(super) head: Vec<u8>,
    pub(super) kept: std::ops::Range<u64>,
    pub(super) tail: Vec<u8>,
}

/// Each key's flags and value.
pub(super) type Entries = BTreeMap<Vec<u8>, (u32, Vec<u8>)>;

enum Node {
    Branch(Vec<u64>),
    Leaf(Entries),
}

pub(super) struct Database<'a> {
    file: &'a Stretch,
    meta: Vec<u8>,
    page_size: u64,
    pages: u64,
    buckets: Entries,
}

fn damaged() -> io::Error {
    io::Error::new(ErrorKind::InvalidData, "it is not a sound etcd database")
}

fn part(bytes: &[u8], at: u64, size: u64) -> io::Result<&[u8]> {
    let at = usize::try_from(at).ok().zip(usize::try_from(size).ok());
    at.and_then(|(at, size)| bytes.get(at..)?.get(..size)).ok_or_else(damaged)
}

fn number(bytes: &[u8], at: usize, size: u64) -> io::Result<u64> {
    Ok(part(bytes, at as u64, size)?.iter().rfold(0, |number, byte| number << 8 | u64::from(*byte)))
}

/// FNV-1a.
fn checksum(meta: &[u8]) -> u64 {
    let mix = |hash: u64, byte: &u8| (hash ^ u64::from(*byte)).wrapping_mul(0x0100_0000_01B3);
    meta[HEADER..CHECKSUM].iter().fold(0xCBF2_9CE4_8422_2325, mix)
}

impl Node {
    fn parse(page: &[u8]) -> io::Result<Self> {
        let elements = (0..number(page, 10, 2)? as usize).map(|index| HEADER * (index + 1));
        let mut room = page.len() as u64;
        let entry = |at: usize| {
            let field = |index: usize| number(page, at + 4 * index, 4);
            let (key, key_size, size) = (at as u64 + field(1)?, field(2)?, field(3)?);
            room = room.checked_sub(key_size + size).ok_or_else(damaged)?;
            Ok((part(page, key, key_size)?.into(), (field(0)? as u32, part(page, key + key_size, size)?.into())))
        };
        match number(page, 8, 2)? {
            BRANCH => elements.map(|at| number(page, at + 8, 8)).collect::<io::Result<_>>().map(Self::Branch),
            LEAF => elements.map(entry).collect::<io::Result<_>>().map(Self::Leaf),
            _ => Err(damaged()),
        }
    }
}

/// One leaf that holds all of `entries`, however many pages that takes.
fn leaf(id: u64, entries: &Entries) -> Vec<u8> {
    let mut page = [&id.to_le_bytes()[..], &[LEAF as u8, 0], &(entries.len() as u16).to_le_bytes(), &[0; 4]].concat();
    let mut data = Vec::new();
    for (index, (key, (flags, value))) in entries.iter().enumerate() {
        let distance = HEADER * (entries.len() - index) + data.len();
        page.extend([*flags, distance as u32, key.len() as u32, value.len() as u32].map(u32::to_le_bytes).concat());
        data.extend(key.iter().chain(value));
    }
    [page, data].concat()
}

impl<'a> Database<'a> {
    pub(super) fn open(file: &'a Stretch) -> io::Result<Self> {
        let sound = |at| {
            let meta = file.read(at, META as u64).ok()?;
            let is_sound = meta[HEADER..PAGE_SIZE] == MAGIC_AND_VERSION
                && number(&meta, CHECKSUM, 8).ok()? == checksum(&meta)
                && (at == 0 || number(&meta, PAGE_SIZE, 4).ok()? == at);
            is_sound.then_some(meta)
        };
        // Transactions write the first two pages in turn, and a power cut can tear one.
        let metas = [0, 1 << 12, 1 << 14, 1 << 16].into_iter().filter_map(sound).take(2);
        let meta = metas.max_by_key(|meta| number(meta, TRANSACTION, 8).ok()).ok_or_else(damaged)?;
        let (page_size, pages) = (number(&meta, PAGE_SIZE, 4)?, number(&meta, PAGES, 8)?);
        let fits = pages > 2 && pages.checked_mul(page_size).is_some_and(|size| size <= file.size);
        if !fits || !(512..=1 << 16).contains(&page_size) {
            return Err(damaged());
        }
        let mut database = Self { file, page_size, pages, meta, buckets: Entries::new() };
        database.buckets = database.entries(&database.meta[ROOT..FREELIST], false)?;
        Ok(database)
    }

    fn node(&self, id: u64) -> io::Result<Node> {
        let at = (id < self.pages).then(|| id * self.page_size).ok_or_else(damaged)?;
        let overflow = number(&self.file.read(at, HEADER as u64)?, 12, 4)?;
        Node::parse(&self.file.read(at, (overflow + 1) * self.page_size)?)
    }

    /// The entries of a small bucket, or those in the last leaf of a large one.
    fn entries(&self, bucket: &[u8], only_last: bool) -> io::Result<Entries> {
        let mut open = vec![match number(bucket, 0, 8)? {
            0 => Node::parse(bucket.get(HEADER..).ok_or_else(damaged)?)?,
            root => Node::Branch(vec![root]),
        }];
        let (mut all, mut visits) = (Entries::new(), 0..MOST_VISITS);
        while let Some(node) = open.pop() {
            match node {
                Node::Leaf(entries) => all.extend(entries),
                Node::Branch(children) => {
                    for &child in children.iter().rev().take(if only_last { 1 } else { children.len() }) {
                        visits.next().ok_or_else(damaged)?;
                        open.push(self.node(child)?);
                    }
                }
            }
        }
        Ok(all)
    }

    pub(super) fn bucket(&self, name: &[u8], only_last: bool) -> io::Result<Entries> {
        self.entries(&self.buckets.get(name).ok_or_else(damaged)?.1, only_last)
    }

    /// The revision that etcd would start at.
    pub(super) fn revision(&self) -> io::Result<u64> {
        let (keys, meta) = (self.bucket(b"key", true)?, self.bucket(b"meta", false)?);
        let compactions = COMPACTIONS.iter().filter_map(|name| Some(&meta.get(*name)?.1));
        let revisions = keys.keys().chain(compactions).filter_map(|bytes| bytes.first_chunk().copied());
        revisions.map(u64::from_be_bytes).max().filter(|revision| *revision < 1 << 62).ok_or_else(damaged)
    }

    /// The same database with some small buckets replaced.
    pub(super) fn with<const N: usize>(&self, replaced: [(&[u8], Entries); N]) -> Splice {
        let mut buckets = self.buckets.clone();
        let inline = |(name, entries): (&[u8], _)| (name.to_vec(), (1, [vec![0; HEADER], leaf(0, &entries)].concat()));
        buckets.extend(replaced.map(inline));

        let mut tail = leaf(self.pages, &buckets);
        let added = (tail.len() as u64).div_ceil(self.page_size);
        tail.resize((added * self.page_size) as usize, 0);
        tail[12..HEADER].copy_from_slice(&(added as u32 - 1).to_le_bytes());

        let mut head = Vec::new();
        for id in [0, 1] {
            let mut meta = self.meta.clone();
            // Without a list of free pages, bbolt finds them itself.
            for (at, value) in [(0, id), (ROOT, self.pages), (FREELIST, u64::MAX), (PAGES, self.pages + added)] {
                meta[at..at + 8].copy_from_slice(&value.to_le_bytes());
            }
            let sum = checksum(&meta);
            meta[CHECKSUM..].copy_from_slice(&sum.to_le_bytes());
            meta.resize(self.page_size as usize, 0);
            head.extend(meta);
        }
        Splice { head, kept: 2 * self.page_size..self.pages * self.page_size, tail }
    }
}

#[cfg(test)]
pub(super) mod tests;
