//! `kmr explain`. Its examples are run on the emulator, and the tables of `docs/diagnostics.md` are
//! made from its entries: `KOMOREBI_BLESS=1` rewrites them.

use std::{collections::BTreeSet, env, fs, process, thread, time::Duration};

use komorebi::{
    Buffer, Command, Format, Grid, Kernel, Kernels, Layout, Load, Program, Result, Session, Thread,
    ndarray::Array2,
};
use komorebi_device::{Code, Kind};
use serde::Deserialize;
use test_support::{PATIENCE, emulator, repository};

use crate::support::{Folder, Ran};

const PAGE: &str = "docs/diagnostics.md";

/// Codes that the emulator never gives, and why. Both of their examples must run with no report.
const NOT_ON_THE_EMULATOR: [(&str, &str); 1] =
    [("one-processor", "only a GPU runs UNPACK, MATH and PACK on one thread of many")];
/// Codes whose wrong example is compiled alone, since the report is about the whole source.
const COMPILED_ALONE: [&str; 2] = ["large-globals", "compiler-warning"];

/// The reader of each example that has a compute kernel. It fills a page of each input buffer.
const FEEDER: &str = "void kernel_main() {
    const auto input = TensorAccessor(TensorAccessorArgs<0>(), get_arg_val<uint32_t>(0));
    const auto floats = TensorAccessor(TensorAccessorArgs<2>(), get_arg_val<uint32_t>(2));
    for (uint32_t buffer = 0; buffer < 5; buffer++) {
        cb_reserve_back(buffer, 1);
        if (buffer < 2) noc_async_read_page(0, input, get_write_ptr(buffer));
        else noc_async_read_page(0, floats, get_write_ptr(buffer));
        noc_async_read_barrier();
        cb_push_back(buffer, 1);
    }
}";

#[derive(Deserialize)]
struct Entry {
    code: String,
    subject: String,
    when: String,
    fix: String,
    cores: usize,
    sources: Vec<Source>,
}

#[derive(Deserialize)]
struct Source {
    name: String,
    wrong: String,
    fixed: String,
}

fn entries() -> Vec<Entry> {
    let listed = Folder::new().kmr("explain --json").succeeds().json();
    serde_json::from_value(listed["codes"].clone()).unwrap()
}

/// How an example is run.
#[derive(Clone, Copy, PartialEq)]
enum Runner {
    Launch,
    Vectors,
    Command,
    /// A command with the typed argument `result`.
    Typed,
    Thread,
}

/// One side of an entry.
struct Example<'a> {
    entry: &'a Entry,
    wrong: bool,
}

impl Example<'_> {
    fn source(&self, name: &str) -> Option<&str> {
        let source = self.entry.sources.iter().find(|source| source.name == name)?;
        Some(if self.wrong { &source.wrong } else { &source.fixed })
    }

    fn runner(&self) -> Runner {
        let has = |name, text| self.source(name).is_some_and(|source| source.contains(text));
        match () {
            () if self.source("thread").is_some() => Runner::Thread,
            () if self.source("header").is_some() => Runner::Typed,
            () if has("reader", "km::Reader") => Runner::Command,
            () if has("compute", "km::Vector") => Runner::Vectors,
            () => Runner::Launch,
        }
    }

    /// Examples with the same answer are compiled together.
    fn batch(&self) -> (Runner, Option<&str>) {
        let code = self.entry.code.as_str();
        let alone = COMPILED_ALONE.contains(&code) || self.runner() == Runner::Typed;
        (self.runner(), Some(code).filter(|_| self.wrong && alone))
    }

    fn kernel(&self, kernel: Kernel) -> Option<&str> {
        let fed = kernel == Kernel::Reader
            && self.runner() == Runner::Launch
            && self.source("compute").is_some();
        self.source(&kernel.to_string()).or(fed.then_some(FEEDER))
    }

    fn run(&self, session: &Session, kernels: Kernels, index: usize) -> Result<()> {
        let thirds = Array2::from_elem((160, 32), 1.0_f32 / 3.0);
        let input = session.tensor(&thirds, Format::Bf16)?;
        let output = session.zeros([160, 32], Format::Bf16)?;
        let floats = session.tensor(&thirds, Format::F32)?;
        if let Some(source) = self.source("thread") {
            let region = session.zeros_in([64], Format::U32, Layout::Row)?;
            let thread = Thread::source(source).region(&region).deadline(Duration::from_millis(1));
            return session.load(thread)?.thread_result(1, PATIENCE).map(drop);
        }

        let is_loaded = matches!(self.runner(), Runner::Command | Runner::Typed);
        let header = self.source("header");
        let mut program = Program::builder(&self.entry.code)
            .kernels(header.into_iter().fold(kernels, |all, text| all.header("handlers.h", text)))
            .cores(0..self.entry.cores)
            .fp32_accumulate(true)
            .vectors(self.runner() == Runner::Vectors)
            .semaphore(0)
            .buffer(Buffer::tiles(0, 4, Format::Bf16))
            .buffer(Buffer::tiles(1, 4, Format::Bf16))
            .buffer(Buffer::tiles(2, 4, Format::F32))
            .buffer(Buffer::tiles(3, 4, Format::F32).unpack_to_registers())
            .buffer(Buffer::tiles(4, 4, Format::I32))
            .buffer(Buffer::tiles(5, 64, Format::Bf16).page_bytes(64))
            .buffer(Buffer::tiles(6, 1, Format::Bf16).tile_rows(1))
            .buffer(Buffer::tiles(17, 1, Format::Bf16).tile_rows(1))
            .buffer(Buffer::tiles(16, 4, Format::Bf16));
        let row = session.zeros_in([1, 32], Format::Bf16, Layout::ShortTile(1))?;
        let (a, b, c) = (input.address(), output.address(), floats.address());
        for kernel in Kernel::ALL {
            program = program.accessor(kernel, &input).accessor(kernel, &floats);
            program = program.common_args(kernel, [index as u32, row.address()]);
            if !is_loaded {
                program = program.core_args(kernel, move |core| (a, b, c, core));
            }
        }
        let program = program.build()?;
        if !is_loaded {
            return session.launch(&program, PATIENCE).map(drop);
        }
        // Of the two limits on an endless loop, the shorter decides the code.
        let (deadline, wait) = match (self.entry.code.as_str(), self.wrong) {
            ("timeout", true) => (PATIENCE, Duration::from_millis(1)),
            _ => (Duration::from_millis(1), PATIENCE),
        };
        let run = session.load(Load::new(&program).deadline(deadline))?;
        let command = Command::new(1).cores(0..1);
        let command = if header.is_some() { command.arg("result", &output) } else { command };
        run.wait(run.submit(command)?, wait).map(drop)
    }
}

/// Kernels that run the example whose index is their first common argument.
fn merged(batch: &[&Example<'_>]) -> Kernels {
    Kernel::ALL.into_iter().fold(Kernels::new(), |kernels, kernel| {
        let (mut includes, mut bodies, mut calls) = (BTreeSet::new(), String::new(), String::new());
        for (index, example) in batch.iter().enumerate() {
            let Some(source) = example.kernel(kernel) else { continue };
            let (own, body): (Vec<_>, Vec<_>) = source.lines().partition(|it| it.starts_with('#'));
            includes.extend(own.into_iter().map(|line| format!("{line}\n")));
            // Each keeps its own stack frame.
            let body = body.join("\n").replace("void kernel_main", "[[gnu::noinline]] void run");
            bodies += &format!("namespace example{index} {{\n{body}\n}}\n");
            calls += &format!("case {index}: return example{index}::run();\n");
        }
        if calls.is_empty() {
            return kernels;
        }
        let main = format!("switch (get_common_arg_val<uint32_t>(0)) {{\n{calls}}}");
        let includes = String::from_iter(includes);
        kernels.source(kernel, format!("{includes}{bodies}void kernel_main() {{\n{main}\n}}\n"))
    })
}

#[test]
fn each_wrong_example_gives_its_code_and_each_fixed_one_no_report() {
    // The examples are for the default flags, and CI's make each warning an error.
    if env::var_os("KOMOREBI_CXXFLAGS").is_some() {
        let mut again = process::Command::new(env::current_exe().unwrap());
        again.args(["--exact", thread::current().name().unwrap()]);
        let ran = Ran::of(again.env_remove("KOMOREBI_CXXFLAGS"));
        return assert!(ran.stdout.contains("ok. 1 passed"), "{}", ran.stdout);
    }
    let entries = entries();
    let sides =
        entries.iter().flat_map(|entry| [true, false].map(|wrong| Example { entry, wrong }));
    let (examples, mut failures) = (Vec::from_iter(sides), String::new());
    for example in &examples {
        let batch: Vec<_> = examples.iter().filter(|it| it.batch() == example.batch()).collect();
        let index = batch.iter().position(|it| std::ptr::eq(*it, example)).unwrap();
        let session = emulator().grid(Grid::new(4, 2)).threads(1).open().unwrap();
        let error = example.run(&session, merged(&batch), index).err();
        let warnings = session.warnings();
        let mut found: Vec<_> = warnings.iter().map(|it| it.code.to_string()).collect();
        found.extend(error.iter().map(|error| error.code().to_owned()));

        let code = &example.entry.code;
        let reported = example.wrong && !NOT_ON_THE_EMULATOR.iter().any(|(it, _)| it == code);
        if found != Vec::from_iter(reported.then(|| code.clone())) {
            let side = if example.wrong { "wrong" } else { "fixed" };
            let error = error.map(|error| error.to_string()).unwrap_or_default();
            failures += &format!("the {side} example of `{code}` gives {found:?}\n{error}\n");
        }
    }
    assert!(failures.is_empty(), "{failures}");
}

#[test]
fn every_code_has_one_entry_and_every_entry_a_code() {
    let mut explained: Vec<_> = entries().into_iter().map(|entry| entry.code).collect();
    let mut codes: Vec<_> = Code::ALL.iter().map(|code| code.name()).collect();
    explained.sort();
    codes.sort_unstable();
    assert_eq!(explained, codes, "the entries are in crates/kmr/explain");
}

#[test]
fn the_manuals_tables_of_codes_are_up_to_date() {
    let found = fs::read_to_string(repository(PAGE)).unwrap();
    let mut page = found.clone();
    for subject in entries().chunk_by(|a, b| a.subject == b.subject) {
        let mut table = "| Code | Reported when | What to do |\n|---|---|---|\n".to_owned();
        for Entry { code, when, fix, .. } in subject {
            let mark = match Code::named(code).unwrap().kind() {
                Kind::Check => "",
                Kind::Warning | Kind::Compiler => " (warning)",
                Kind::Fatal | Kind::Hang => " (always)",
            };
            table += &format!("| `{code}`{mark} | {when} | {fix} |\n");
        }
        // The table is the paragraph under the subject's heading.
        let heading = format!("\n## {}\n\n", subject[0].subject);
        let start = page.find(&heading).expect(&heading) + heading.len();
        page.replace_range(start..=start + page[start..].find("\n\n").unwrap(), &table);
    }
    if env::var_os("KOMOREBI_BLESS").is_some() {
        return fs::write(repository(PAGE), page).unwrap();
    }
    assert!(page == found, "{PAGE} is out of date; run this test with KOMOREBI_BLESS=1");
}

#[test]
fn a_code_is_found_as_it_is_typed_or_as_a_report_shows_it() {
    let folder = Folder::new();
    let text = folder.kmr("explain buffer-overflow").succeeds().stdout;
    for part in [
        "`--allow buffer-overflow`",
        "\n        cb_reserve_back(0, 1);\n        cb_push_back(0, 2);\n",
        "Why it is wrong: Only the reserve waits",
        "\n  -     cb_reserve_back(0, 1);\n  +     cb_reserve_back(0, 2);\n",
    ] {
        assert!(text.contains(part), "`{part}` is not in:\n{text}");
    }
    for typed in ["BUFFER_OVERFLOW", "Error[Buffer-Overflow]", "error[buffer-overflow]: the reader"]
    {
        assert_eq!(Ran::of(folder.command("explain").arg(typed)).succeeds().stdout, text);
    }
    let found = folder.kmr("explain warning[narrowed-input] --json").succeeds().json();
    assert_eq!(found["codes"].as_array().unwrap().len(), 1);
    assert_eq!(found["codes"][0]["code"], "narrowed-input");
    assert_eq!(folder.kmr("explain").succeeds().stdout.lines().count(), Code::ALL.len());
}

#[test]
fn an_unknown_code_is_refused_with_the_nearest_ones() {
    let folder = Folder::new();
    folder.kmr("explain noc-read-barier").fails(2, &["the nearest are `noc-read-barrier`, "]);
    folder.kmr("explain wrap").fails(2, &["the nearest are `buffer-wrap`, "]);
    folder.kmr("explain error[]").fails(2, &["`kmr explain` lists them all"]);
    Ran::of(folder.command("explain").arg("\u{1b}é".repeat(999))).fails(2, &["`\\u{1b}é"]);
}

#[test]
fn reports_point_to_their_entries_once_and_other_failures_do_not() {
    let job = "version = 1\n[[launches]]\ncores = 1\n[program]\nkernels.reader.source = '''
        void kernel_main() {
            volatile uint64_t a = 1 << 40;
            volatile uint64_t b = 1 << 41;
            ASSERT(a != b);
        }'''";
    let folder = Folder::new();
    folder.write("job.toml", job);
    // CI's flags make the warning an error.
    let kmr = |words| Ran::of(folder.command(words).env_remove("KOMOREBI_CXXFLAGS"));
    let both = "run `kmr explain assertion` or `kmr explain compiler-warning`.\n";
    let ran = kmr("run job.toml --json").fails(1, &["error[assertion]", both]);
    assert_eq!(ran.stderr.matches("kmr explain").count(), 2, "{}", ran.stderr);
    assert!(!ran.stdout.contains("kmr explain"), "{}", ran.stdout);
    for words in ["run job.toml --allow assertion", "check job.toml"] {
        kmr(words).fails(0, &["run `kmr explain compiler-warning`.\n"]);
    }
    assert!(!folder.kmr("run absent.toml").fails(2, &[]).stderr.contains("kmr explain"));
}
