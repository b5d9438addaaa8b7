//! A host that is only its [`State`], for sweeping faults over the decisions that are made from one.

use super::receipt::{GONE, PENDING};
use super::{Resource, State, Work};

impl State {
    /// Becomes what a host reports once `work` has put its first `count` resources there, and all of it after the last.
    pub fn assume(&mut self, work: &Work, count: usize) {
        for (key, part) in &work.outdated {
            self.receipt.note(key.clone(), part, PENDING);
        }
        for (index, put) in work.puts.iter().enumerate() {
            let (key, mut status) = (put.resource.key(), put.status.clone());
            if index >= count {
                self.receipt.note(key, &work.part, PENDING);
                continue;
            }
            let found = match &put.resource {
                Resource::File(file) => {
                    self.texts.insert(file.path.clone(), file.text.clone());
                    format!("{:o} 0", file.mode)
                }
                Resource::Unit(_) => "ActiveState=active\nUnitFileState=enabled".into(),
                Resource::Sysctl { value, .. } => value.clone(),
                Resource::Route { via, .. } => {
                    self.routes.entry(key.name.clone()).insert_entry(via.to_string()).get().clone()
                }
                Resource::Generated(_) | Resource::Binary { .. } => {
                    status = format!("{status} {status}");
                    put.status.clone()
                }
                _ => "present".into(),
            };
            self.receipt.note(key.clone(), &work.part, &status);
            self.probed.insert(key, found);
        }
        for key in work.undos.iter().filter(|_| count >= work.puts.len()) {
            self.receipt.note(key.clone(), &work.part, GONE);
            self.probed.remove(key);
        }
    }
}
