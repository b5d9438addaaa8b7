//! Downloads: a bar for each on a terminal, and elsewhere a line for each large one that ends.

use std::collections::HashMap;

use indicatif::{HumanBytes, MultiProgress, ProgressBar, ProgressStyle};
use kubewright_artifacts::Transfer;

use super::tell;

const LARGE: u64 = 1 << 20;
const LOOK: &str = "{bar:16.cyan} {bytes:>10}/{total_bytes:10} {bytes_per_sec:>12}  {wide_msg}";

#[derive(Default)]
pub struct Downloads(HashMap<String, ProgressBar>);

impl Downloads {
    pub fn show(&mut self, bars: &MultiProgress, transfers: &[Transfer]) {
        for Transfer { what, done, total, ended } in transfers {
            if let Some(succeeded) = ended {
                self.0.remove(what).inspect(|bar| bar.finish_and_clear());
                if bars.is_hidden() && *succeeded && *done >= LARGE {
                    tell(&format!("Downloaded {what} ({})\n", HumanBytes(*done)));
                }
            } else if !bars.is_hidden() {
                let bar = self.0.entry(what.clone()).or_insert_with(|| {
                    let look = ProgressStyle::with_template(LOOK).unwrap_or_else(|_| ProgressStyle::default_bar());
                    let name = what.rsplit('/').next().unwrap_or(what).to_owned();
                    bars.add(ProgressBar::new(0).with_style(look).with_message(name))
                });
                bar.set_length(total.unwrap_or(*done));
                bar.set_position(*done);
            }
        }
    }
}
