//! The figures that the original Komorebi's authors measured on a Blackhole P150, each with the
//! probe that rebuilds it, and which of them the constants may be fitted to.

use std::fmt;

use komorebi::{Fidelity, Format, Result};

use crate::probes::Card;

/// What a figure is to the model.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Set {
    /// A constant is read straight from it, so it tests nothing but the plumbing.
    Given,
    Fitted,
    HeldOut,
}

impl fmt::Display for Set {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(["given", "fitted", "held out"][*self as usize])
    }
}

type Probe = Box<dyn Fn(&Card) -> Result<f64>>;

pub struct Figure {
    pub name: String,
    pub unit: &'static str,
    pub card: f64,
    pub set: Set,
    pub model: Probe,
}

#[derive(Default)]
struct List {
    figures: Vec<Figure>,
    unit: &'static str,
    /// The model of contention was chosen with all the figures that now follow in view.
    contended: bool,
}

impl List {
    /// Every third figure that is not given is held out, unless it is `contended`. So a new one goes
    /// at the very end.
    fn add(&mut self, name: &str, card: f64, model: impl Fn(&Card) -> Result<f64> + 'static) {
        let before = self.figures.iter().filter(|figure| figure.set != Set::Given).count();
        let set = if before % 3 == 2 && !self.contended { Set::HeldOut } else { Set::Fitted };
        let (name, unit, model) = (name.into(), self.unit, Box::new(model));
        self.figures.push(Figure { name, unit, card, set, model });
    }

    fn given(&mut self, name: &str, card: f64, model: impl Fn(&Card) -> Result<f64> + 'static) {
        self.add(name, card, model);
        self.last_is(Set::Given);
    }

    fn last_is(&mut self, set: Set) {
        self.figures.last_mut().expect("one was just added").set = set;
    }
}

pub fn all() -> Vec<Figure> {
    let mut list = List::default();
    for part in [whole_programs, dispatch, dram_and_noc, inside_a_core, between_cores, whole_card] {
        part(&mut list);
    }
    list.figures
}

fn on(cores: usize) -> String {
    format!("{cores} core{}", if cores == 1 { "" } else { "s" })
}

fn whole_programs(list: &mut List) {
    list.unit = "us";
    for (place, card) in [2.2, 1.6, 1.7].into_iter().enumerate() {
        let name = format!("empty command number {} of a run", place + 1);
        list.add(&name, card, move |c| c.empty(1, place));
    }
    list.unit = "ms";
    for (cores, card) in [(4, 17.8), (12, 65.2)] {
        let name = format!("count to a million for each rank, {}", on(cores));
        list.add(&name, card, move |c| Ok(c.count(cores)? / 1e3));
    }
    list.unit = "us";
    list.add("copy 8 tiles of 4 KiB as 8 commands", 19.1, |c| c.copy(8, 1, 1));
    list.add("copy 8 tiles of 4 KiB as 1 command", 8.2, |c| c.copy(1, 8, 1));
    for (pages, card) in [(1, 54.6), (2, 32.9), (8, 32.6)] {
        list.add(&format!("copy 64 tiles, buffer of {pages}"), card, move |c| c.copy(1, 64, pages));
    }
    for (pattern, card) in [("A", 39.6), ("AB", 21.6)] {
        list.add(&format!("`both_movers`, {pattern}"), card, move |c| c.both_movers(pattern));
    }
    for (squares, what, cards) in
        [(false, "48 tiles", [25.7, 6.9]), (true, "48 squares", [25.8, 7.1])]
    {
        for (cores, card) in [1, 8].into_iter().zip(cards) {
            list.add(&format!("sum {what}, {}", on(cores)), card, move |c| c.sum(cores, squares));
        }
    }
}

fn dispatch(list: &mut List) {
    list.unit = "us";
    let periods: [(_, _, &[_]); 4] = [
        (16, false, &[(1, 1.228)]),
        (4, false, &[(2, 1.181), (12, 1.181), (120, 1.223)]),
        (16, false, &[(2, 1.228), (12, 1.229), (120, 1.272)]),
        (4, true, &[(1, 1.90), (12, 2.28), (120, 2.27)]),
    ];
    for (depth, exclusive, cards) in periods {
        let how = if exclusive { "exclusive".into() } else { format!("depth {depth}") };
        for &(cores, card) in cards {
            let name = format!("period of empty commands, {how}, {}", on(cores));
            list.add(&name, card, move |c| c.period(cores, depth, exclusive));
        }
    }
    // The card's 1.8 to 2.0 is for 2 to 120 cores.
    for cores in [2, 120] {
        list.add(&format!("empty command alone, {}", on(cores)), 1.9, move |c| c.empty(cores, 1));
    }
    list.given("a stream's commands, one at a time", 3.5, |c| c.stream(true));
    list.unit = "M/s";
    list.given("a stream's arithmetic", 7.6, |c| Ok(2.0 / c.stream(false)?));
}

fn dram_and_noc(list: &mut List) {
    list.unit = "GB/s";
    for (handler, pattern, cards) in [
        ("read", "A", [22.11, 45.97, 63.05]),
        ("write", "A", [36.73, 54.89, 62.63]),
        ("read", "AB", [41.60, 88.57, 122.44]),
        ("write", "AB", [67.24, 104.94, 121.18]),
    ] {
        for (block, card) in [8, 32, 128].into_iter().zip(cards) {
            let name = format!("{handler} blocks of {block}, {pattern}, 1 core");
            list.add(&name, card, move |c| c.rate(handler, 1, block, pattern, [1, 1]));
        }
    }
    list.contended = true;
    for (handler, last, cores, cards) in [
        ("read", "AAAB", 8, [297.6, 95.5, 190.6, 381.1]),
        ("read", "AAAB", 120, [422.9, 245.9, 477.8, 498.9]),
        ("write", "BBBBBAAA", 8, [86.5, 300.8, 172.5, 224.1]),
        ("write", "BBBBBAAA", 120, [178.2, 312.6, 354.8, 460.0]),
    ] {
        for (pattern, card) in ["A", "B", "AB", last].into_iter().zip(cards) {
            let name = format!("{handler} blocks of 32, {pattern}, {}", on(cores));
            list.add(&name, card, move |c| c.rate(handler, cores, 32, pattern, [1, 1]));
        }
    }
    for (block, cards) in [(8, [20.9, 158.8, 224.2]), (32, [45.5, 224.5, 225.6])] {
        for (cores, card) in [1, 8, 120].into_iter().zip(cards) {
            let name = format!("copy blocks of {block} from A to B, {}", on(cores));
            list.add(&name, card, move |c| c.rate("copy", cores, block, "A", [1, 1]));
        }
    }
    for (line, stride, cards) in [("row", 1, [274.8, 105.2]), ("column", 12, [123.6, 235.5])] {
        for (mover, card) in ["A", "B"].into_iter().zip(cards) {
            let name = format!("plain reads, 16 a barrier, {mover}, a {line} of 10");
            list.add(&name, card, move |c| c.rate("routes", 10, 16, mover, [stride, 1]));
        }
    }
    list.contended = false;
    list.add("plain reads of one bank, 12 cores", 63.0, |c| c.rate("routes", 12, 16, "A", [1, 8]));
    list.unit = "cycles";
    list.add("read 64 bytes of a neighbour's L1", 209.0, |c| c.scalar("neighbour", 1));
}

fn inside_a_core(list: &mut List) {
    use Format::{Bf16, F32};
    list.unit = "cycles";
    for (name, handler, card) in [
        ("an integer instruction", "integer", 1.0),
        ("a dependent multiply", "multiply", 2.0),
        ("a store to L1", "store", 1.0),
        ("a load from L1", "load", 8.0),
        ("a float multiply and add, in software", "float", 153.0),
    ] {
        list.given(name, card, move |c| c.scalar(handler, 1));
    }
    list.given("unpack bf16", 45.2, |c| c.tiles("unpack", Bf16, 0));
    list.given("pack bf16", 33.4, |c| c.tiles("pack", Bf16, 0));
    list.add("copy and pack bf16", 49.0, |c| c.tiles("copy_and_pack", Bf16, 8));
    list.add("unpack f32", 45.8, |c| c.tiles("unpack", F32, 0));
    list.given("pack f32", 49.2, |c| c.tiles("pack", F32, 0));
    list.add("copy and pack f32", 55.3, |c| c.tiles("copy_and_pack", F32, 4));
    list.given("unpack f32 straight to the registers", 125.8, Card::unpack_to_registers);
    list.given("acquire, commit, wait and release", 20.6, |c| c.tiles("registers", Bf16, 0));
    list.given("a change of format", 131.0, |c| {
        Ok(c.tiles("switch", Bf16, 0)? - c.tiles("unpack", Bf16, 0)?)
    });
    for (pages, card) in [(1, 169.0), (2, 86.6), (3, 76.2)] {
        let name = format!("a page through all three processors, {pages} in flight");
        list.add(&name, card, move |c| c.tiles("pages", Bf16, pages));
    }
    let vectors = [
        ("add", 167.0),
        ("square", 142.0),
        ("reciprocal", 368.0),
        ("exp", 990.0),
        ("tanh", 2454.0),
    ];
    for (handler, card) in vectors {
        list.given(&format!("vector unit: {handler}"), card, move |c| c.tiles(handler, Bf16, 0));
    }
    for (handler, how, cards) in
        [("product", "alone", [59.2, 60.3, 90.4]), ("block", "in a block", [19.3, 36.4, 68.3])]
    {
        let fidelities = [Fidelity::LoFi, Fidelity::HiFi2, Fidelity::HiFi4];
        for (fidelity, card) in fidelities.into_iter().zip(cards) {
            let name = format!("tile product {how}, {fidelity:?}");
            list.add(&name, card, move |c| c.product(handler, fidelity));
        }
    }
}

fn between_cores(list: &mut List) {
    list.unit = "us";
    list.contended = true;
    for (cores, card) in [(8, 7.3), (32, 10.2), (60, 14.5), (119, 24.0)] {
        list.add(&format!("sum 64 tiles with a reduce, {}", on(cores)), card, move |c| {
            c.reduce(cores)
        });
    }
    for (handler, how, tiles, cards) in [
        ("cast", "broadcast", 1, [78.8, 71.4]),
        ("cast", "broadcast", 12, [289.3, 250.8]),
        ("own", "each core reads", 1, [74.1, 69.5]),
        ("own", "each core reads", 12, [738.8, 744.0]),
    ] {
        for (window, card) in [1, 4].into_iter().zip(cards) {
            let name = format!("{how} 64 blocks of {} KiB, window {window}", 2 * tiles);
            list.add(&name, card, move |c| c.casts(handler, tiles, window));
        }
    }
    list.contended = false;
    for (ranks, card) in [(12, 1.97), (118, 2.09)] {
        let name = format!("a hop of one message, {}", on(ranks));
        list.add(&name, card, move |c| Ok(c.messages(ranks, 1)? / Card::CYCLES_PER_US));
    }
    list.unit = "cycles";
    list.add("a message handled on one core", 340.0, |c| c.messages(1, 64));
    list.given("an atomic on one core", 10.7, |c| Ok(c.scalar("increment", 12)? / 12.0));
}

fn whole_card(list: &mut List) {
    (list.unit, list.contended) = ("GB/s", true);
    for (pattern, card) in [("A", 427.8), ("AB", 485.9), ("AAAB", 502.6), ("B", 247.4)] {
        let name = format!("read 256 tiles in blocks of 16, {pattern}, 120 cores");
        list.add(&name, card, move |c| c.short_read(pattern));
    }
    list.unit = "us";
    for (live, hops, card) in [(10_000, 100, 11_800.0), (1000, 100, 3430.0), (100, 10, 172.0)] {
        let name = format!("{live} messages of {hops} random hops, 120 cores");
        list.add(&name, card, move |c| c.random_messages(live, hops));
    }
    for (cores, card) in [(1, 75.0), (12, 76.0)] {
        list.add(&format!("silu(a) x b of 64 tiles, {}", on(cores)), card, move |c| c.gate(cores));
        list.last_is(Set::HeldOut);
    }
}
