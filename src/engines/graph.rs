//! Graphs: nodes that start when those before them have ended, round after round.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{
    Bytecode, Code, Register, Task,
    bytecode::{Access, Settings},
    order,
};
use crate::{
    Result,
    base::{abi, version::Version},
};

const MAX_NODES: usize = 65_535;
const MAX_EDGES: usize = 1 << 20;
const MAX_OPERATIONS: usize = 65_535;

/// Names a node of the graph that made it. Errors count nodes from 0, in the order of adding.
///
/// The [module](crate::engines) has an example.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct NodeId(u32);

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[allow(clippy::large_enum_variant, reason = "most nodes are commands")]
enum Work {
    Command(Task),
    Cpu(Code),
}

/// One piece of a [`Graph`].
///
/// The [module](crate::engines) has an example.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[must_use = "a node does nothing until it is added to a graph"]
pub struct Node {
    work: Work,
    #[serde(default)]
    after: Vec<NodeId>,
    skip_if_zero: Option<Register>,
    result: Option<Register>,
}

impl Node {
    fn new(work: Work) -> Self {
        Self { work, after: Vec::new(), skip_if_zero: None, result: None }
    }

    /// Issues a command, and ends when that does.
    pub fn command(task: impl Into<Task>) -> Self {
        Self::new(Work::Command(task.into()))
    }

    /// Runs the operations that `write` gives.
    pub fn cpu(write: impl FnOnce(&mut Code)) -> Self {
        let mut code = Code::default();
        write(&mut code);
        Self::new(Work::Cpu(code))
    }

    /// Does nothing: it stands for the nodes before it.
    pub fn join() -> Self {
        Self::cpu(|_| ())
    }

    /// Starts only when another node has ended. May be called many times.
    pub fn after(mut self, earlier: NodeId) -> Self {
        self.after.push(earlier);
        self
    }

    /// Does nothing, and counts as ended, if a register is 0 when its turn comes.
    pub fn skip_if_zero(self, register: Register) -> Self {
        Self { skip_if_zero: Some(register), ..self }
    }

    /// Puts the command's result in a register.
    pub fn result(self, register: Register) -> Self {
        Self { result: Some(register), ..self }
    }
}

/// Nodes, each of which starts when those before it have ended. When all have, a round is over.
///
/// Two nodes that nothing orders must not share a register that either writes, so the registers of a
/// graph never depend on timing. The [module](super) has an example.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Graph {
    version: Version<1>,
    settings: Settings,
    nodes: Vec<Node>,
    rounds: u32,
    again: Option<Register>,
    report: Option<Register>,
}

impl Graph {
    /// An empty graph of one round. The name appears in errors.
    pub fn new(name: impl Into<String>) -> Self {
        let settings = Settings::new(name.into(), 4096);
        Self { version: Version, settings, nodes: Vec::new(), rounds: 1, again: None, report: None }
    }

    /// A graph in which each command starts when the one before it has ended.
    pub fn chain<T: Into<Task>>(
        name: impl Into<String>,
        tasks: impl IntoIterator<Item = T>,
    ) -> Self {
        let mut graph = Self::new(name);
        tasks.into_iter().fold(None, |last, task| {
            Some(graph.add(Node { after: Vec::from_iter(last), ..Node::command(task) }))
        });
        graph
    }

    /// A register with an initial value. There are 15, inputs included.
    pub fn register(&mut self, value: u32) -> Register {
        self.settings.register(Some(value))
    }

    /// A register whose initial value is the next argument of each start. There can be ten.
    pub fn input(&mut self) -> Register {
        self.settings.register(None)
    }

    /// Adds a node.
    pub fn add(&mut self, node: Node) -> NodeId {
        self.nodes.push(node);
        NodeId(self.nodes.len() as u32 - 1)
    }

    /// Runs exactly so many rounds.
    pub fn repeat(&mut self, rounds: u32) {
        (self.rounds, self.again) = (rounds, None);
    }

    /// Runs another round, with the registers kept, whenever `again` is not 0 at the end of one. It
    /// fails if that is still so after `most_rounds`.
    pub fn repeat_while(&mut self, again: Register, most_rounds: u32) {
        (self.rounds, self.again) = (most_rounds, Some(again));
    }

    /// Sends a register to the host after each round; see [`Run::progress`](crate::Run::progress).
    pub fn report(&mut self, register: Register) {
        self.report = Some(register);
    }

    /// The seed of [`rand`](Code::rand). The default is 1, and 0 is refused.
    pub fn seed(&mut self, seed: u32) {
        self.settings.seed = seed;
    }

    /// How many operations a node may execute in one round before it fails. The default is 4,096.
    pub fn step_limit(&mut self, steps: u32) {
        self.settings.step_limit = steps;
    }

    /// It fails if it is still going this long after its start. The default is never.
    pub fn deadline(&mut self, deadline: Duration) {
        self.settings.deadline = Some(deadline);
    }

    /// Checks everything that does not depend on a run. Feeding and uploading do so too.
    pub fn check(&self) -> Result<()> {
        self.lower().map(drop)
    }

    pub(super) fn lower(&self) -> Result<Bytecode<'_>> {
        let mut bytecode = Bytecode::new(abi::SCRIPT_GRAPH, &self.settings)?;
        let edges = self.nodes.iter().map(|node| node.after.len()).sum();
        bytecode.limit("nodes", self.nodes.len(), MAX_NODES)?;
        bytecode.limit("edges", edges, MAX_EDGES)?;
        if self.rounds == 0 {
            return Err(bytecode.refuse("it has no rounds; give it at least 1"));
        }
        bytecode.header.max_rounds = self.rounds;
        bytecode.header.again = bytecode.optional(self.again)?;
        bytecode.header.report = bytecode.optional(self.report)?;

        let mut successors = vec![Vec::new(); self.nodes.len()];
        for (index, node) in (0..).zip(&self.nodes) {
            for &NodeId(earlier) in &node.after {
                let missing =
                    || format!("node {index} waits for node {earlier}, which it does not have");
                let list = successors.get_mut(earlier as usize);
                list.ok_or_else(|| bytecode.refuse(missing()))?.push(index);
            }
        }
        let mut accesses = Vec::new();
        for (index, (node, successors)) in self.nodes.iter().zip(&successors).enumerate() {
            bytecode.access = Access::default();
            let first_operation = bytecode.operations.len() as u32;
            let command = match &node.work {
                Work::Command(task) => 1 + bytecode.task(task, node.result.is_some())?,
                Work::Cpu(_) if node.result.is_some() => {
                    let problem = format!("node {index} has no command, and so no result to take");
                    return Err(bytecode.refuse(problem));
                }
                Work::Cpu(code) => bytecode.append(code, MAX_OPERATIONS).map(|()| 0)?,
            };
            let lowered = abi::Node {
                command,
                first_operation,
                operations: bytecode.operations.len() as u32 - first_operation,
                first_edge: bytecode.edges.len() as u32,
                edges: successors.len() as u32,
                predecessors: node.after.len() as u32,
                skip: bytecode.optional(node.skip_if_zero)?,
                result: node.result.map_or(Ok(abi::NO_REGISTER), |to| bytecode.write(to))?,
            };
            bytecode.nodes.push(lowered);
            bytecode.edges.extend(successors);
            accesses.push(bytecode.access);
        }
        order::check(&successors, &accesses).map_err(|problem| bytecode.refuse(problem))?;
        Ok(bytecode)
    }
}
