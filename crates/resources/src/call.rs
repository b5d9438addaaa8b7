//! A component's own shell, as data.

use kubewright_remote::Script;

/// A call to a function in one of a component's `.sh` files.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Call {
    /// The text of the file.
    pub library: &'static str,
    /// The function.
    pub function: &'static str,
    /// Its arguments.
    pub arguments: Vec<String>,
}

impl Call {
    pub(crate) fn append_to(&self, script: Script) -> Script {
        script.with(self.library).call(self.function, &self.arguments)
    }
}
