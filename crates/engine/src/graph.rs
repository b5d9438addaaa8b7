//! Steps and what they need.

/// Names a step of one [`Graph`]. A step can only need earlier ones, so a graph has no cycles.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct StepId(pub(crate) usize);

/// One piece of work.
#[derive(Clone, Debug)]
pub struct Step<A> {
    /// The host that the step works on, if it is one host's.
    pub host: Option<String>,
    /// What the step does, for people.
    pub title: String,
    /// Exclusive steps run one at a time, and none starts after one has failed.
    pub exclusive: bool,
    /// What the step does, for the caller of [`run`](crate::run).
    pub action: A,
}

impl<A> Step<A> {
    /// A step that belongs to no host.
    pub fn new(title: impl Into<String>, action: A) -> Self {
        Self { host: None, title: title.into(), exclusive: false, action }
    }

    /// Assigns the step to a host.
    #[must_use]
    pub fn on(self, host: impl Into<String>) -> Self {
        Self { host: Some(host.into()), ..self }
    }

    /// Sets whether the step is [exclusive](Self::exclusive).
    #[must_use]
    pub fn exclusive_if(self, exclusive: bool) -> Self {
        Self { exclusive, ..self }
    }
}

#[derive(Debug)]
pub(crate) struct Vertex<A> {
    /// A milestone has no step: it is done when its needs are.
    pub(crate) step: Option<Step<A>>,
    pub(crate) needs: Vec<StepId>,
}

/// Steps, each with the steps that must be done before it.
#[derive(Debug)]
pub struct Graph<A> {
    pub(crate) vertices: Vec<Vertex<A>>,
}

impl<A> Default for Graph<A> {
    fn default() -> Self {
        Self { vertices: Vec::new() }
    }
}

impl<A> Graph<A> {
    /// Adds a step that starts once all of `needs` are done.
    pub fn add(&mut self, step: Step<A>, needs: impl IntoIterator<Item = StepId>) -> StepId {
        self.push(Some(step), needs)
    }

    /// Adds a point that is reached once all of `needs` are done. Many steps that wait for many
    /// others share one milestone, which keeps the graph linear in the number of hosts.
    pub fn milestone(&mut self, needs: impl IntoIterator<Item = StepId>) -> StepId {
        self.push(None, needs)
    }

    /// The steps, in an order that they could run in.
    pub fn steps(&self) -> impl Iterator<Item = &Step<A>> {
        self.vertices.iter().filter_map(|vertex| vertex.step.as_ref())
    }

    fn push(&mut self, step: Option<Step<A>>, needs: impl IntoIterator<Item = StepId>) -> StepId {
        self.vertices.push(Vertex { step, needs: needs.into_iter().collect() });
        StepId(self.vertices.len() - 1)
    }
}
