use std::fs;

use komorebi::{
    Command, Error, Format, Load,
    compare::{Compare, Comparison},
    ndarray::{Array2, Ix3},
};

use super::{Bench, TILES};

#[test]
fn work_that_divides_speeds_up_and_its_table_data_and_plot_agree() {
    let bench = Bench::new();
    let compare = bench.session.compare([1, 2, 8]).repeat(3);
    let compare = compare.expect(&bench.target, &(&bench.numbers * 2.0), 0.0);
    let found = compare.run(&bench.program, |cores| bench.double(cores, TILES, [40, 0])).unwrap();
    for (run, cores) in found.runs.iter().zip([1, 2, 8]) {
        let speedup = found.runs[0].device_us.unwrap() / run.device_us.unwrap();
        assert_eq!((run.cores, run.repeats, run.difference), (cores, 3, Some(0.0)));
        assert_eq!((run.speedup, run.efficiency), (Some(speedup), Some(speedup / cores as f64)));
        assert!((0.75..=1.0).contains(&run.efficiency.unwrap()), "{found}");
        assert!(found.to_string().contains(&format!("{speedup:.2}x")));
    }
    assert_eq!(found.runs.len(), 3);
    let back: Comparison = serde_json::from_value(serde_json::to_value(&found).unwrap()).unwrap();
    assert_eq!(back, found);

    let folder = tempfile::tempdir().unwrap();
    found.plot(folder.path().join("p.svg")).unwrap();
    let svg = fs::read_to_string(folder.path().join("p.svg")).unwrap();
    assert_eq!(svg.matches("<circle").count(), 3);
    for bad in [folder.path().join("no/p.svg"), folder.path().into()] {
        assert_eq!(found.plot(bad).unwrap_err().code(), "io");
    }
}

#[test]
fn a_count_that_skips_work_cannot_inherit_a_right_answer() {
    let bench = Bench::new();
    let lazy = |cores| bench.double(cores, TILES + 1 - cores, [0, 0]);
    let compare = bench.session.compare([1, 2]);
    let found = compare.clone().output(&bench.target).run(&bench.program, lazy).unwrap();
    let seen: Vec<_> = found.runs.iter().map(|run| (run.difference, run.nans)).collect();
    assert_eq!(seen, [(Some(0.0), 0), (Some(f64::MAX), 1024)]);

    let compare = compare.expect(&bench.target, &(&bench.numbers * 2.0), 1.0);
    assert_eq!(
        compare.run(&bench.program, lazy).unwrap_err().to_string(),
        "on 2 cores, output 0 misses its reference in 1024 of 32768 elements; the first is \
         [31, 0, 0], which is NaN and should be 62; the run may not have written it"
    );
}

#[test]
fn work_in_place_starts_each_count_and_repeat_from_the_same_input() {
    let bench = Bench::new();
    let (source, mut built) = (&bench.source, Vec::new());
    let compare = bench.session.compare([4, 2]).repeat(2).input(source).output(source);
    let found = compare.run_programs(|cores| {
        built.push(cores);
        let double = Command::new("double").args((source, source, TILES)).exclusive();
        Ok((Load::new(&bench.program.on(0..cores)), [double.clone(), double]))
    });
    assert_eq!((built, found.unwrap().runs[1].difference), (vec![4, 2], Some(0.0)));
    assert_eq!(source.read::<f32, Ix3>().unwrap(), &bench.numbers * 4.0);
}

#[test]
fn bad_settings_are_refused_before_anything_runs() {
    let bench = Bench::new();
    let (session, target) = (&bench.session, &bench.target);
    let foreign = Bench::new().session.zeros([1], Format::Bf16).unwrap();
    let cases: [(Compare, &str); 8] = [
        (session.compare([1, 0]), "cannot be `0`: the emulator target has 8; give 1 to 8"),
        (session.compare([1, 9]), "cannot be `9`"),
        (session.compare([]), "list 1 to 1024"),
        (session.compare(std::iter::repeat(1)), "list 1 to 1024"),
        (session.compare([1]).repeat(0), "the number of repeats cannot be `0`"),
        (session.compare([1]).input(&foreign), "another session"),
        (session.compare([1]).expect(target, &Array2::<f32>::eye(2), 0.0), "its reference [2, 2]"),
        (session.compare([1]).expect(target, &bench.numbers, f64::NAN), "a tolerance"),
    ];
    for (compare, words) in cases {
        let error: Error = compare.output(target).run(&bench.program, |_| panic!()).unwrap_err();
        assert!(error.to_string().contains(words), "{error}");
        assert_eq!(target.read::<f32, Ix3>().unwrap().sum(), 0.0);
    }
}

#[test]
fn measuring_runs_a_command_as_often_as_was_asked() {
    let bench = Bench::new();
    let run = bench.session.load(&bench.program).unwrap();
    let in_place = Command::new("double").cores(0..2).args((&bench.source, &bench.source, TILES));
    let timings = run.measure(in_place, 5).unwrap();
    assert_eq!(bench.source.read::<f32, Ix3>().unwrap(), &bench.numbers * 32.0);
    let device = timings.device().unwrap();
    assert!(0.0 < device.least && device.least <= device.median && device.median <= device.most);
    assert!(timings.to_string().contains("device (modelled)"), "{timings}");
    assert_eq!(run.measure(Command::new("nothing"), 0).unwrap_err().code(), "setting");
}

#[test]
fn a_reference_is_rounded_to_the_format_of_its_output() {
    let (session, tenths) = (Bench::new().session, Array2::from_elem((2, 3), 0.1));
    for format in [Format::F32, Format::Bf16, Format::Bfp8] {
        let tensor = session.tensor(&tenths, format).unwrap();
        let against = |reference: &Array2<f64>| {
            let compare = session.compare([1]).input(&tensor).expect(&tensor, reference, 0.0);
            compare.run_with(|_, _| Ok::<_, Error>(Vec::new()))
        };
        assert!(against(&tenths).is_ok(), "{format}");
        assert_eq!(against(&(&tenths * 1.05)).unwrap_err().code(), "expectation");
    }
}
