//! What every kernel was doing when something went wrong, as one report.
//!
//! The runtime's records in the control blocks tell this on any target. The emulator adds source
//! lines, and the waits that do not go through the runtime. Kernels that do the same at the same
//! line are listed together, and those that are only idle are left out.

mod causes;
mod waits;

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    ops::Range,
    time::Duration,
};

use komorebi_device::{Activity, Code, KernelState};

use waits::Wait;

use super::load::Loaded;
use crate::{
    Error, Kernel, Label, Report, Site,
    base::{abi, text},
    chip::Chip,
};

const MAX_LABELS: usize = 6;
const MAX_UNREPORTED: usize = 4;
/// A sender may itself be stuck, so any other kernel's help is shown in preference to this.
const PORT_HELP: &str = "each arrival is one `emit` to this core and port; check how many cores send, \
                         and that they give the receiver's core number, not its rank";

/// How likely a kernel is to have caused the hang, from the most likely to the least.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Blame {
    /// It gave up by itself, or will never report.
    Cause,
    /// Its wait reached the limit, most likely because of another kernel.
    Expired,
    Running,
    Waiting,
}

/// Kernels that do the same at the same place.
#[derive(Debug)]
struct Finding {
    blame: Blame,
    kernel: Kernel,
    site: Option<Site>,
    /// Completes "the reader on core 3 ...".
    text: String,
    /// About the first of its cores.
    note: Option<String>,
    help: Option<String>,
    cores: Vec<u32>,
}

#[derive(Debug, Default)]
pub(crate) struct HangReport {
    findings: Vec<Finding>,
    controls: BTreeMap<u32, abi::Control>,
}

impl HangReport {
    /// For kernels that run with no runtime, or have left it.
    pub fn of_launch(chip: &Chip) -> Self {
        let mut hang = Self::default();
        for KernelState { core, kernel, activity, site, note, help } in chip.kernel_states() {
            let (blame, text) = match activity {
                Activity::Running => (Blame::Running, "is still running here".into()),
                Activity::Waiting { what } => (Blame::Waiting, format!("waits for {what}")),
                Activity::Parked => (Blame::Waiting, "waits here".into()),
                Activity::Returned => continue,
            };
            hang.add(Finding { blame, kernel, site, text, note, help, cores: vec![core] });
        }
        hang
    }

    pub(super) fn of_run(chip: &Chip, loaded: &Loaded) -> Self {
        let states = chip.kernel_states().into_iter();
        let mut states: HashMap<_, _> =
            states.map(|state| ((state.core, state.kernel), state)).collect();
        let mut hang = Self::default();
        let used = loaded.launch.programs.iter().flat_map(|(_, cores)| cores.clone());
        for core in BTreeSet::from_iter(used) {
            let Ok(control) = chip.read_l1(core, loaded.control) else { continue };
            for kernel in Kernel::ALL {
                let state = states.remove(&(core, kernel));
                let (activity, site, note, own_help) = state
                    .map_or_else(Default::default, |state| {
                        (Some(state.activity), state.site, state.note, state.help)
                    });
                if let Some((blame, text, help)) = diagnose(&control, kernel, activity) {
                    let help = help.or(own_help);
                    hang.add(Finding { blame, kernel, site, text, note, help, cores: vec![core] });
                }
            }
            hang.controls.insert(core, control);
        }
        hang
    }

    fn add(&mut self, new: Finding) {
        let same = |old: &&mut Finding| {
            (old.kernel, &old.site, &old.text) == (new.kernel, &new.site, &new.text)
        };
        match self.findings.iter_mut().find(same) {
            Some(old) => old.cores.extend(new.cores),
            None => {
                let place = self.findings.partition_point(|old| old.blame <= new.blame);
                self.findings.insert(place, new);
            }
        }
    }

    /// The kernel that is most likely to be at fault, and its core.
    pub(super) fn first_kernel(&self) -> Option<(u32, Kernel)> {
        self.findings.first().map(|finding| (finding.cores[0], finding.kernel))
    }

    /// `help` is used unless a cause has its own. A known cause is shown alone.
    pub fn report(&self, code: Code, title: String, help: &str) -> Box<Report> {
        let mut report = Report::new(code, title);
        let has_cause = self.findings.iter().any(|finding| finding.blame == Blame::Cause);
        let shown: Vec<_> = self
            .findings
            .iter()
            .filter(|finding| !has_cause || finding.blame == Blame::Cause)
            .collect();
        for Finding { kernel, site, text, note, cores, .. } in shown.iter().take(MAX_LABELS) {
            let mut cores = cores.clone();
            cores.sort_unstable();
            let text = format!("{kernel} on {} {text}", text::cores(&cores));
            report.labels.push(Label::new(cores[0], *kernel, site.clone(), text));
            report.notes.extend(note.clone().filter(|note| !report.notes.contains(note)));
        }
        let others: usize = shown.iter().skip(MAX_LABELS).map(|finding| finding.cores.len()).sum();
        report.notes.extend(
            (others > 0).then(|| format!("not shown: {}", text::count(others, "more kernel"))),
        );
        let helps = shown.iter().filter_map(|finding| finding.help.as_deref());
        let own = helps.min_by_key(|&help| help == PORT_HELP);
        // A kernel that waits may only be slow, so the setting that lifts the limit is always named.
        let is_limit = matches!(code, Code::Deadline | Code::Timeout) && !has_cause;
        report.help = Some(match own {
            Some(own) if is_limit => format!("{own}\n{help}"),
            own => own.unwrap_or(help).into(),
        });
        Box::new(report)
    }

    /// `subject` says what cannot happen.
    pub fn deadlock(&self, subject: &str) -> Error {
        let title = match self.findings.first() {
            Some(first) if first.blame == Blame::Cause => {
                format!("{subject}: the {} {}", first.kernel, first.text)
            }
            _ => format!("{subject}: kernels wait, and nothing can wake them"),
        };
        let help = match self.findings.iter().any(|it| it.text.contains(" of buffer ")) {
            true => {
                "every page that a kernel waits for must be pushed by another, and every page that \
                 it needs room for popped; check that both sides count the same"
            }
            false => {
                "another kernel must set or increment each word that one waits for; check the core \
                 and the address that it signals, the count, and that no store wipes the signal"
            }
        };
        Error::Deadlock(self.report(Code::Deadlock, title, help))
    }

    pub(super) fn gave_up(&self, subject: &str) -> Error {
        let title = match self.findings.first().filter(|first| first.blame <= Blame::Expired) {
            Some(first) => {
                format!("{subject}: the {} on core {} {}", first.kernel, first.cores[0], first.text)
            }
            None => format!("{subject}: a core's stop flag was set"),
        };
        let mut report =
            self.report(Code::GaveUp, title, "look for a stray write to the control block");
        let gave_up =
            |status: &&abi::Status| !matches!(status.gave, abi::GAVE_NONE | abi::GAVE_STOP);
        let first = self.findings.first().and_then(|first| {
            let status = self
                .controls
                .get(&first.cores[0])?
                .status
                .get(first.kernel as usize)
                .filter(gave_up)?;
            Some(format!("on core {}, the {} {}", first.cores[0], first.kernel, status.summary()))
        });
        report.notes.extend(first);
        Error::GaveUp(report)
    }

    /// The command with this number, on these cores of the grid, is late.
    pub(super) fn deadline(
        &self,
        subject: &str,
        deadline: Duration,
        number: u64,
        event: &abi::Event,
        cores: Range<u32>,
    ) -> Error {
        let title = format!("{subject} did not end within its deadline of {deadline:?}");
        let help = "look for a loop that never ends or a page that is never pushed or popped, or \
                    raise `Load::deadline`";
        let mut report = self.report(Code::Deadline, title, help);
        let late =
            |control: &abi::Control| (event.sequence.wrapping_sub(control.reported) as i32) > 0;
        let (mut silent, mut alike) = (Vec::new(), Vec::<(String, Vec<u32>)>::new());
        for (&core, control) in self.controls.range(cores.clone()).filter(|(_, it)| late(it)) {
            let [reader, _, writer] = control.status.map(|status| status.summary());
            let text = format!("the reader {reader}, and the writer {writer}");
            silent.push(core);
            match alike.iter_mut().find(|(known, _)| *known == text) {
                Some((_, cores)) => cores.push(core),
                None => alike.push((text, vec![core])),
            }
        }
        let outcome = match silent.len() {
            0 => "the last report came too late".into(),
            1 => format!("{} has not reported", text::cores(&silent)),
            _ => format!("{} have not reported", text::cores(&silent)),
        };
        report.notes.push(format!(
            "command {number} went to {} (slot {}, sequence {}), and {outcome}",
            text::cores(&Vec::from_iter(cores)),
            event.slot,
            event.sequence,
        ));
        for (text, cores) in alike.iter().take(MAX_UNREPORTED) {
            report.notes.push(format!("on {}, {text}", text::cores(cores)));
        }
        let others: usize = alike.iter().skip(MAX_UNREPORTED).map(|(_, cores)| cores.len()).sum();
        report.notes.extend(
            (others > 0).then(|| format!("not shown: {}", text::count(others, "more core"))),
        );
        Error::Deadline(report)
    }
}

/// What there is to say about one kernel. `activity` is known only on the emulator.
fn diagnose(
    control: &abi::Control,
    kernel: Kernel,
    activity: Option<Activity>,
) -> Option<(Blame, String, Option<String>)> {
    let status = &control.status[kernel as usize];
    let cause = |text: String, help: &str| Some((Blame::Cause, text, Some(help.to_owned())));
    if status.cause == abi::CAUSE_OWN && status.gave == abi::GAVE_STOP {
        return None;
    }
    if status.gave == abi::GAVE_BAD_ITEM || status.cause != 0 {
        let (text, help) = status.describe_cause();
        return cause(text, &help);
    }
    if kernel == Kernel::Writer && control.declined != 0 {
        let help = "return true for every command, also for handlers that the writer ignores; false \
                    is for a wait that gave up";
        return cause("returned false from its body, so its core does not report".into(), help);
    }
    // A wait of tt-metal's own leaves the status as the runtime's last wait set it.
    let at_port =
        status.wait == abi::WHERE_PORT && !matches!(activity, Some(Activity::Waiting { .. }));
    let wait = match activity {
        Some(Activity::Waiting { what }) => what,
        Some(Activity::Returned) if control.stop.value != 0 => return None,
        Some(Activity::Returned) => {
            let help = "each kernel of a loaded program must call `run`, even with an empty body; \
                        kernels that just return are for a launch";
            return cause("has returned from `kernel_main`".into(), help);
        }
        Some(Activity::Running) => {
            return Some((Blame::Running, "is still running here".into(), None));
        }
        None if status.gave == abi::GAVE_NONE => {
            let text = "has not given up: it is running, or in a wait that has no limit";
            return (control.stop.value != 0).then(|| (Blame::Running, text.into(), None));
        }
        Some(Activity::Parked) | None => match status.describe_wait(control) {
            Wait::For(what) => what,
            Wait::Following if status.gave == abi::GAVE_LIMIT => {
                "the other kernels of its core".into()
            }
            Wait::Idle | Wait::Following => return None,
        },
    };
    if status.gave == abi::GAVE_LIMIT {
        let help = "look for the kernel that should have pushed, popped or sent, or raise `Load::wait_limit`";
        return Some((
            Blame::Expired,
            format!("ran out of time waiting for {wait}"),
            Some(help.into()),
        ));
    }
    let help = at_port.then(|| PORT_HELP.into());
    Some((Blame::Waiting, format!("waits for {wait}"), help))
}
