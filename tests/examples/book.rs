//! The tutorial shows the examples' own code, and what they really print. `KOMOREBI_BLESS=1`
//! rewrites the blocks that differ.

use std::{
    collections::{BTreeMap, BTreeSet},
    env, fs,
    process::Command,
    sync::Mutex,
    thread,
};

use test_support::repository;

use crate::{
    cargo,
    compare::agrees,
    edits,
    page::{Block, Kind, pages},
};

/// What a block should hold, or why that cannot be found.
type Truth = Result<String, String>;

/// Holds the blocks of these kinds to what `truths` gives for them, in their order.
fn check(kinds: &[Kind], truths: impl FnOnce(&[&Block]) -> Vec<Truth>) {
    static PAGES: Mutex<()> = Mutex::new(());
    let _one_writer = PAGES.lock();
    let bless = env::var_os("KOMOREBI_BLESS").is_some();
    let pages = pages();
    let wanted = |block: &&Block| kinds.contains(&block.kind);
    let blocks: Vec<_> = pages.iter().flat_map(|page| &page.blocks).filter(wanted).collect();
    let (mut truths, mut faults) = (truths(&blocks), Vec::new());

    // From the end, so that a rewritten block moves none that is still to come.
    for page in pages.iter().rev() {
        let mut lines = page.lines.clone();
        for block in page.blocks.iter().filter(wanted).rev() {
            let shown = page.lines[block.shown.clone()].join("\n") + "\n";
            let except = block.options.get("except");
            let except: Vec<_> = except.iter().flat_map(|list| list.split(',')).collect();
            let is_shown = |truth: &str| match block.kind {
                Kind::Code => shown == truth,
                _ => agrees(&shown, truth, if bless { 0.0 } else { 0.15 }, &except),
            };
            match truths.pop().unwrap() {
                Ok(truth) if is_shown(&truth) => {}
                Ok(truth) if bless => {
                    lines.splice(block.shown.clone(), truth.lines().map(String::from));
                }
                Ok(truth) => faults.push(format!(
                    "{} shows\n{shown}and KOMOREBI_BLESS=1 would make that\n{truth}",
                    block.place
                )),
                Err(why) => faults.push(format!("{}: {why}", block.place)),
            }
        }
        if lines != page.lines {
            fs::write(&page.path, lines.join("\n") + "\n").unwrap();
        }
    }
    faults.reverse();
    assert!(faults.is_empty(), "\n{}", faults.join("\n\n"));
}

/// Runs the examples side by side, and the blocks of each in turn.
fn in_parallel(blocks: &[&Block], truth: impl Fn(usize) -> Truth + Sync) -> Vec<Truth> {
    let mut turns = BTreeMap::<_, Vec<_>>::new();
    for (index, block) in blocks.iter().enumerate() {
        turns.entry(&block.example).or_default().push(index);
    }
    let (turns, truths) = (Mutex::new(turns.into_values()), Mutex::new(BTreeMap::new()));
    let next = || turns.lock().unwrap().next();
    thread::scope(|scope| {
        for _ in 0..thread::available_parallelism().map_or(1, usize::from) {
            scope.spawn(|| {
                for index in std::iter::from_fn(next).flatten() {
                    let truth = truth(index);
                    truths.lock().unwrap().insert(index, truth);
                }
            });
        }
    });
    truths.into_inner().unwrap().into_values().collect()
}

/// What a program prints, as it would from the repository's folder. Only a mistake may fail.
fn printed(block: &Block, command: &mut Command) -> Truth {
    const KEPT: [&str; 2] = ["KOMOREBI_CACHE", "KOMOREBI_CXXFLAGS"];
    for (name, _) in env::vars().filter(|(name, _)| name.starts_with("KOMOREBI_")) {
        if !KEPT.contains(&name.as_str()) {
            command.env_remove(name);
        }
    }
    command.env("KOMOREBI_TIMEOUT_SCALE", "20").env("RUST_BACKTRACE", "0");
    command.envs(block.options.iter().filter(|(name, _)| name.starts_with(char::is_uppercase)));
    let output = command.output().unwrap();
    let mut text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    if output.status.success() == (block.kind == Kind::Mistake) {
        return Err(format!("it ended with {}:\n{text}", output.status));
    }
    for root in [edits::root().join(""), repository("")] {
        text = text.replace(root.to_str().unwrap(), "");
    }
    // A panic names its thread's number, which changes from run to run.
    let tidy = |line: &str| match line.split_once(" panicked at ") {
        Some((_, place)) => format!("thread 'main' panicked at {place}\n"),
        None => format!("{}\n", line.trim_end()),
    };
    let lines = text
        .trim_start_matches('\n')
        .trim_end()
        .lines()
        .filter(|line| !line.contains("RUST_BACKTRACE"));
    let most = block.options.get("lines").map_or(usize::MAX, |lines| lines.parse().unwrap());
    Ok(lines.take(most).map(tidy).collect())
}

#[test]
fn the_book_shows_the_examples_own_code() {
    check(&[Kind::Code], |blocks| blocks.iter().map(|block| block.code()).collect());
}

#[test]
fn the_book_shows_what_the_examples_print() {
    check(&[Kind::Output], |blocks| {
        let built = cargo::build(blocks.iter().map(|b| &b.example).collect::<BTreeSet<_>>());
        in_parallel(blocks, |index| {
            let (block, elsewhere) = (blocks[index], tempfile::tempdir().unwrap());
            printed(block, Command::new(&built.examples[&block.example]).current_dir(&elsewhere))
        })
    });
}

#[test]
#[ignore = "it compiles hundreds of kernels; .ci/book runs it"]
fn mistakes_fail_and_solutions_succeed_as_the_book_shows() {
    check(&[Kind::Mistake, Kind::Experiment, Kind::Solution], |blocks| {
        let edited: Vec<_> = blocks.iter().map(|b| edits::apply(&b.example, &b.edit)).collect();
        let programs = blocks.iter().zip(&edited);
        let programs: Vec<_> =
            programs.filter_map(|(b, files)| Some((&*b.example, files.as_ref().ok()?))).collect();
        let executable = edits::build(&programs, &cargo::build(&["first_look".into()]).library);
        in_parallel(blocks, |index| {
            let (block, files) = (blocks[index], edited[index].as_ref()?);
            let module = edits::module(&block.example, files);
            edits::install(&block.example, files);
            let mut command = Command::new(&executable);
            // A mistake may well leave a variable unused, which CI's -Werror would refuse.
            command.env_remove("KOMOREBI_CXXFLAGS").env("LESSON", &module);
            Ok(printed(block, command.current_dir(edits::root()))?.replace(&module, "main"))
        })
    });
}

#[test]
fn every_lesson_has_its_output_a_mistake_and_a_solution_and_every_edit_applies() {
    let mut faults = Vec::new();
    for page in pages() {
        for kind in [Kind::Output, Kind::Mistake, Kind::Solution] {
            if page.lesson.is_some() && !page.blocks.iter().any(|block| block.kind == kind) {
                faults.push(format!("{} has no {kind:?}", page.path.display()));
            }
        }
        for block in page.blocks.iter().filter(|block| !block.edit.is_empty()) {
            let fault = edits::apply(&block.example, &block.edit).err();
            faults.extend(fault.map(|why| format!("{}: {why}", block.place)));
        }
    }
    assert!(faults.is_empty(), "\n{}", faults.join("\n"));
}
