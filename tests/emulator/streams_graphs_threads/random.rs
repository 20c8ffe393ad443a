//! Random streams and graphs, run three ways: by a plain interpreter that is built up beside each,
//! fed by the host, and on the device.

use komorebi::{
    Command, Grid, Load, Run,
    engines::{Code, Graph, Node, Operand, Outcome, Register, Script, Stream, Task},
};
use test_support::{PATIENCE, Random, call, emulator};

use super::{CORES, mix, program};

/// The registers that random code uses. Each script has two more, for its loop.
const REGISTERS: usize = 8;

/// The plain interpreter's state.
#[derive(Debug, Default, PartialEq)]
struct Plain {
    registers: [u32; REGISTERS],
    commands: u32,
    progress: Vec<u32>,
    /// The sum, over all cores, of what their commands gave.
    total: u32,
}

#[derive(Default)]
struct Machine {
    plain: Plain,
    random: u32,
    result: u32,
}

type Effect = Box<dyn Fn(&mut Machine)>;

struct Maker<'a> {
    random: &'a mut Random,
    all: Vec<Register>,
    /// What the present node may touch.
    reads: Vec<usize>,
    writes: Vec<usize>,
    may_rand: bool,
}

impl Maker<'_> {
    fn read(&mut self) -> usize {
        self.reads[self.random.below(self.reads.len())]
    }

    fn write(&mut self) -> usize {
        self.writes[self.random.below(self.writes.len())]
    }

    fn operand(&mut self) -> (Operand, impl Fn(&Machine) -> u32 + use<>) {
        let (register, constant) =
            (self.read(), self.random.next() as u32 >> self.random.below(32));
        let direct = self.random.below(2) == 0;
        let operand = if direct { constant.into() } else { self.all[register].into() };
        (operand, move |m: &Machine| if direct { constant } else { m.plain.registers[register] })
    }

    /// An operation, which may be one that jumps over another.
    fn arithmetic(&mut self, code: &mut Code) -> Effect {
        let (to, a, (b, value)) = (self.write(), self.read(), self.operand());
        let (rt, ra, kind) = (self.all[to], self.all[a], self.random.below(13));
        let divisor = 1 + self.random.below(9) as u32;
        let over = code.forward();
        match kind {
            0 => code.add(rt, ra, b),
            1 => code.sub(rt, ra, b),
            2 => code.mul(rt, ra, b),
            3 => code.and(rt, ra, b),
            4 => code.shr(rt, ra, b),
            5 => code.rem(rt, ra, divisor),
            6 => code.lt(rt, ra, b),
            7 => code.ge(rt, ra, b),
            8 if self.may_rand => code.rand(rt),
            8 => code.set(rt, b),
            9 => code.jlt(ra, b, over),
            10 => code.jeq(ra, b, over),
            11 => code.jnz(ra, over),
            _ => code.jmp(over),
        }
        if kind >= 9 {
            code.set(rt, b);
        }
        code.bind(over);
        let may_rand = self.may_rand;
        Box::new(move |m| {
            let (a, b) = (u64::from(m.plain.registers[a]), u64::from(value(m)));
            m.plain.registers[to] = match kind {
                0 => a + b,
                1 => a + (1 << 32) - b,
                2 => a * b,
                3 => a & b,
                4 => a >> b.min(32),
                5 => a % u64::from(divisor),
                6 => (a < b).into(),
                7 => (a >= b).into(),
                8 if may_rand => {
                    m.random ^= m.random << 13;
                    m.random ^= m.random >> 17;
                    m.random ^= m.random << 5;
                    m.random.into()
                }
                9 if a < b => return,
                10 if a == b => return,
                11 if a != 0 => return,
                12 => return,
                _ => b,
            } as u32;
        })
    }

    /// A command. If it has a `count`, that register holds 1 to 4.
    fn task(&mut self, count: Option<usize>, result: bool) -> (Task, Effect) {
        let args: Vec<u32> =
            (0..self.random.below(11)).map(|_| self.random.next() as u32).collect();
        let (first, cores) = (self.random.below(4) as u32, 1 + self.random.below(4) as u32);
        let mut command = Command::new("mix").args(args.clone()).cores(first..first + cores);
        let kind = self.random.below(4);
        command = match kind {
            0 => command.queued(cores as usize),
            1 => command.exclusive(),
            _ => command,
        };
        let mut task = Task::new(if result { command.result() } else { command });
        if let Some(register) = count.map(|count| self.all[count]) {
            task = if kind == 0 { task.queued(register) } else { task.cores(register, register) };
        }
        let taken: Vec<_> =
            (0..self.random.below(5)).map(|_| (self.random.below(10), self.read())).collect();
        let task = taken.iter().fold(task, |task, &(index, from)| task.arg(index, self.all[from]));
        let effect = move |m: &mut Machine| {
            let mut args = args.clone();
            args.resize(10, 0);
            taken.iter().for_each(|&(index, from)| args[index] = m.plain.registers[from]);
            let cores = count.map_or(cores, |count| m.plain.registers[count]);
            let hash = mix(cores, &args);
            m.plain.commands += 1;
            m.plain.total = m.plain.total.wrapping_add(hash.wrapping_mul(cores));
            m.result = if result { hash } else { m.result };
        };
        (task, Box::new(effect))
    }
}

/// A script's effects, and how often they repeat.
type Model = (Vec<Register>, Vec<Effect>, u32);

fn stream(random: &mut Random) -> (Stream, Model) {
    let mut stream = Stream::new("random");
    let all: Vec<_> = (0..REGISTERS).map(|_| stream.input()).collect();
    let (turn, turns) = (stream.register(0), 1 + random.below(4) as u32);
    let every = Vec::from_iter(0..REGISTERS);
    let mut maker = Maker { random, all, reads: every.clone(), writes: every, may_rand: true };
    let mut effects: Vec<Effect> = Vec::new();
    let top = stream.label();
    for _ in 0..maker.random.below(30) {
        let index = maker.write();
        let register = maker.all[index];
        match maker.random.below(8) {
            kind @ 0..3 => {
                if kind == 0 {
                    stream.and(register, register, 3);
                    stream.add(register, register, 1);
                    effects.push(Box::new(move |m| {
                        m.plain.registers[index] = m.plain.registers[index] % 4 + 1;
                    }));
                }
                let result = maker.random.below(2) == 0;
                let (task, effect) = maker.task((kind == 0).then_some(index), result);
                stream.submit(task);
                effects.push(effect);
            }
            3 => {
                stream.result(register);
                effects.push(Box::new(move |m| m.plain.registers[index] = m.result));
            }
            4 => {
                stream.wait(maker.random.below(4) as u32);
                stream.event(register);
                effects.push(Box::new(move |m| m.plain.progress.push(m.plain.registers[index])));
            }
            _ => effects.push(maker.arithmetic(&mut stream)),
        }
    }
    stream.add(turn, turn, 1);
    stream.jlt(turn, turns, top);
    (stream, (maker.all, effects, turns))
}

/// Edges are random, and each node gets only registers that no unordered node conflicts over.
fn graph(random: &mut Random) -> (Graph, Model) {
    let mut graph = Graph::new("random");
    let all: Vec<_> = (0..REGISTERS).map(|_| graph.input()).collect();
    let (turn, again, turns) = (graph.register(0), graph.register(0), 1 + random.below(3) as u32);
    let mut maker = Maker { random, all, reads: vec![], writes: vec![], may_rand: false };
    let (mut ids, mut ancestors, mut effects) = (Vec::new(), Vec::<u32>::new(), Vec::new());
    // For each register, and last for `rand`: the nodes that read it, and those that write it.
    let mut users = [(0_u32, 0_u32); REGISTERS + 1];
    for index in 0..maker.random.below(24) {
        let after: Vec<_> = (0..index).filter(|_| maker.random.below(3) == 0).collect();
        let before = after.iter().fold(0, |all, &node| all | 1 << node | ancestors[node]);
        let free = |(readers, writers): (u32, u32)| (readers | writers) & !before == 0;
        // Register 0 is never written, so there is always one to read.
        let readable = (0..REGISTERS).filter(|&r| users[r].1 & !before == 0);
        maker.reads = readable.filter(|&r| r == 0 || maker.random.below(3) == 0).collect();
        let writable = (1..REGISTERS).filter(|&r| free(users[r]));
        maker.writes = writable.filter(|_| maker.random.below(3) == 0).collect();
        maker.may_rand = free(users[REGISTERS]);
        maker.reads.iter().for_each(|&r| users[r].0 |= 1 << index);
        let written = maker.writes.iter().copied().chain(maker.may_rand.then_some(REGISTERS));
        written.for_each(|r| users[r].1 |= 1 << index);

        let mut own: Vec<Effect> = Vec::new();
        let mut node = match (maker.random.below(5), maker.writes.is_empty()) {
            (0, _) => Node::join(),
            (1 | 2, false) => Node::cpu(|code| own.extend((0..4).map(|_| maker.arithmetic(code)))),
            (_, silent) => {
                let (task, effect) = maker.task(None, !silent);
                own.push(effect);
                let node = Node::command(task);
                if silent {
                    node
                } else {
                    let to = maker.write();
                    own.push(Box::new(move |m| m.plain.registers[to] = m.result));
                    node.result(maker.all[to])
                }
            }
        };
        let skip = (maker.random.below(3) == 0).then(|| maker.read());
        node = skip.into_iter().fold(node, |node, skip| node.skip_if_zero(maker.all[skip]));
        ids.push(graph.add(after.iter().fold(node, |node, &earlier| node.after(ids[earlier]))));
        ancestors.push(before);
        effects.push(Box::new(move |m: &mut Machine| {
            if skip.is_none_or(|skip| m.plain.registers[skip] != 0) {
                own.iter().for_each(|effect| effect(m));
            }
        }) as Effect);
    }
    graph.add(Node::cpu(|code| {
        code.add(turn, turn, 1);
        code.lt(again, turn, turns);
    }));
    graph.repeat_while(again, turns);
    graph.report(maker.all[1]);
    effects.push(Box::new(|m| m.plain.progress.push(m.plain.registers[1])));
    (graph, (maker.all, effects, turns))
}

/// `saved` has been through the serde form. Returns how many commands the script issued.
fn compare(run: &Run, script: Script, saved: Script, model: Model, random: &mut Random) -> u32 {
    let (all, effects, turns) = model;
    let inputs = [(); REGISTERS].map(|()| (random.next() >> 32 >> random.below(40)) as u32);
    let plain = Plain { registers: inputs, ..Plain::default() };
    let mut machine = Machine { plain, random: 1, result: 0 };
    (0..turns).flat_map(|_| &effects).for_each(|effect| effect(&mut machine));

    let observe = |outcome: Outcome| {
        let total = |core| call(run, Command::new("total").cores(core..core + 1).result());
        let totals = (0..CORES).map(|core| total(core).unwrap().result().unwrap());
        Plain {
            registers: std::array::from_fn(|index| outcome.register(all[index])),
            commands: outcome.commands(),
            progress: outcome.progress().into(),
            total: totals.fold(0, u32::wrapping_add),
        }
    };
    let fed = run.feed(script, inputs, PATIENCE).unwrap();
    assert_eq!(observe(fed), machine.plain, "fed: {script:?}");
    for script in [script, saved] {
        let start = run.start(&run.upload(script).unwrap(), inputs).unwrap();
        let outcome = run.outcome(start, PATIENCE).unwrap();
        assert_eq!(observe(outcome), machine.plain, "on the device: {script:?}");
    }
    machine.plain.commands
}

#[test]
fn random_scripts_mean_the_same_fed_on_the_device_and_to_a_plain_interpreter() {
    for (seed, depth) in [(0, 16), (1, 1), (2, 4), (3, 16)] {
        let session = emulator().grid(Grid::new(4, 2)).schedule_seed(seed).open().unwrap();
        let run = session.load(Load::new(&program()).depth(depth)).unwrap();
        let (mut random, mut commands) = (Random(seed), [0, 0]);
        for _ in 0..12 {
            let (stream, model) = stream(&mut random);
            let saved: Stream = serde_json::from_value(serde_json::json!(stream)).unwrap();
            commands[0] += compare(&run, (&stream).into(), (&saved).into(), model, &mut random);
            let (graph, model) = graph(&mut random);
            let saved: Graph = serde_json::from_value(serde_json::json!(graph)).unwrap();
            commands[1] += compare(&run, (&graph).into(), (&saved).into(), model, &mut random);
        }
        assert!(commands.iter().all(|&count| count > 40), "too few to tell: {commands:?}");
    }
}
