//! The stated limits of an inventory. docs/migrating.md lists them.

pub const FILE_MIB: usize = 32;
pub const HOSTS: usize = 20_000;
pub const GROUPS: usize = 10_000;
/// Hosts in groups and variables on hosts, once ranges are expanded; and values in a file, once aliases are.
pub const VALUES: usize = 2_000_000;
/// Levels of folders, of groups, of lists and maps, and of variables that refer to each other.
pub const DEPTH: usize = 32;
/// What one expression may come to.
pub const RESULT_MIB: usize = 1;
/// The steps that one expression may take.
pub const STEPS: u64 = 2_000_000;
