//! `kmr gemv`, `kmr apply` and `kmr contract`, candidates and tuning.

use serde_json::json;

use crate::support::{Folder, integers, npy, product};

/// 1 + 2^-30 is lost in anything less than an f64.
const FINE: f64 = 1.0 + 1.0 / (1 << 30) as f64;

/// A folder with a.mtx and b.npy, and their product.
fn operator() -> (Folder, Vec<f64>) {
    let folder = Folder::new();
    let entries = format!("2 3 3\n1 1 {FINE}\n1 3 -2\n2 2 4D0\n");
    folder.write("a.mtx", format!("%%MatrixMarket matrix coordinate real general\n{entries}"));
    let b = integers(3 * 50, 3);
    folder.save("b.npy", &[3, 50], &b);
    (folder, product(&[FINE, 0.0, -2.0, 0.0, 4.0, 0.0], &b, [2, 3, 50]))
}

#[test]
fn gemv_applies_weights_and_a_bias_to_one_token() {
    let (folder, w, x, bias) =
        (Folder::new(), integers(35 * 40, 1), integers(40, 7), integers(35, 2));
    folder.save("w.npy", &[35, 40], &w);
    folder.save("x.npy", &[40], &x);
    folder.save("bias.npy", &[35], &bias);
    folder.kmr("gemv w.npy x.npy --bias bias.npy -o y.npy").succeeds();
    let want = product(&w, &x, [35, 40, 1]).into_iter().zip(bias).map(|(y, bias)| y + bias);
    let (header, got) = folder.load("y.npy");
    assert!(header.contains("(35,)"), "{header}");
    assert_eq!(got, want.collect::<Vec<_>>());
    folder.kmr("gemv w.npy bias.npy -o y.npy").fails(2, &["[35, 40]", "[35]"]);
    folder.kmr("gemv w.npy x.npy --bias x.npy -o y.npy").fails(2, &["[35, 40]", "[40]", "bias"]);
}

#[test]
fn a_thin_gemv_adds_its_bias_to_every_token() {
    for [tokens, k, n] in [[3, 40, 2], [40, 2, 35]] {
        let (folder, bias) = (Folder::new(), integers(n, 2));
        let (x, w_transposed) = (integers(tokens * k, 7), integers(k * n, 1));
        folder.write("w.npy", npy("<f8", true, &[n, k], bytemuck::cast_slice(&w_transposed)));
        folder.save("x.npy", &[tokens, k], &x);
        folder.save("bias.npy", &[n], &bias);
        folder.kmr("gemv w.npy x.npy --bias bias.npy -o y.npy --repeat 2").succeeds();
        let want = product(&x, &w_transposed, [tokens, k, n]).into_iter().zip(bias.iter().cycle());
        assert_eq!(folder.load("y.npy").1, Vec::from_iter(want.map(|(y, bias)| y + bias)));
    }
}

#[test]
fn an_operator_works_in_f64_and_claims_no_device_time() {
    let (folder, want) = operator();
    let ran = folder.kmr("apply a.mtx b.npy -o c.npy --json").succeeds();
    assert_eq!((ran.column("device_us"), ran.column("modelled")), (json!([null]), json!([false])));
    assert_eq!(folder.load("c.npy").1, want);
}

#[test]
fn beta_adds_the_old_c_once_and_at_zero_never_reads_it() {
    let (folder, product) = operator();
    folder.save("c0.npy", &[2, 50], &[8.0; 100]);
    let apply = "apply a.mtx b.npy -o c.npy --c c0.npy --candidate looped --repeat 2";
    folder.kmr(&format!("{apply} --alpha -.5 --beta 2")).succeeds();
    assert_eq!(
        folder.load("c.npy").1,
        product.iter().map(|ab| 16.0 - ab / 2.0).collect::<Vec<_>>()
    );
    folder.save("c0.npy", &[2, 50], &[f64::NAN; 100]);
    folder.kmr(&format!("{apply} --beta 0")).succeeds();
    assert_eq!(folder.load("c.npy").1, product);

    folder.kmr(apply).fails(2, &["--beta"]);
    folder.kmr("apply a.mtx b.npy -o c.npy --beta 1").fails(2, &["--c"]);
    folder.kmr("apply a.mtx b.npy -o c.npy --beta 1 --c b.npy").fails(2, &["[3, 50]", "[2, 50]"]);
    folder.kmr("apply b.npy a.mtx -o c.npy").fails(2, &["[3, 50]", "[2, 3]"]);
}

#[test]
fn a_candidate_is_chosen_by_name_and_an_f32_input_gives_f32() {
    let (folder, _) = operator();
    folder.write("b.npy", npy("<f4", false, &[3], bytemuck::cast_slice(&[1.0_f32, 2.0, 3.0])));
    let ran = folder.kmr("apply a.mtx b.npy -o c.npy --candidate tensix --json").succeeds();
    assert_eq!(
        (ran.column("candidate"), ran.column("modelled")),
        (json!(["tensix"]), json!([true]))
    );
    let (header, got) = folder.load("c.npy");
    assert!(header.contains("<f4") && got == [-5.0, 8.0], "{header} {got:?}");
    folder.kmr("apply a.mtx b.npy -o c.npy --candidate best").fails(2, &["tensix", "unrolled"]);
}

#[test]
fn the_source_of_an_operator_is_printed_with_nothing_run() {
    let (folder, _) = operator();
    let source = folder.kmr("apply a.mtx b.npy --source").succeeds().stdout;
    assert!(source.contains("kernel_main") || source.contains("#include"), "{source}");
    assert_eq!(folder.kmr("apply a.mtx b.npy --source --json").json()["source"], source);
    assert_ne!(folder.kmr("apply a.mtx b.npy --source --alpha 3").succeeds().stdout, source);
    assert_eq!(folder.names(), ["a.mtx", "b.npy"]);
}

#[test]
fn tuning_runs_the_quickest_candidate_and_remembers_it() {
    let (folder, want) = operator();
    let ran = folder.kmr("apply a.mtx b.npy -o c.npy --tune --fresh --json").succeeds();
    let tried = ran.json()["tuning"].as_array().unwrap().clone();
    let time = |outcome: &serde_json::Value| outcome["verdict"]["timed"].as_f64().unwrap();
    let quickest = tried.iter().min_by(|a, b| time(a).total_cmp(&time(b))).unwrap();
    assert!(tried.len() > 1 && !ran.stderr.contains("recorded"));
    assert_eq!(ran.column("candidate")[0], quickest["name"]);
    assert_eq!(folder.load("c.npy").1, want);
    assert!(folder.kmr("apply a.mtx b.npy -o c.npy --tune").succeeds().stderr.contains("recorded"));
}

#[test]
fn axis_0_of_a_contraction_is_the_last_of_the_array() {
    let folder = Folder::new();
    folder.save("d.npy", &[2, 2], &[-1.0, 1.0, -2.0, 2.0]);
    // U[e, k, j, i] is its own place, so it rises by 1 along i, 2 along j and 4 along k.
    folder.save("u.npy", &[3, 2, 2, 2], &(0..24).map(f64::from).collect::<Vec<_>>());
    for axis in 0..3 {
        folder.kmr(&format!("contract d.npy u.npy --axis {axis} -o v.npy")).succeeds();
        let want = (0..24).map(|place| f64::from((1 << axis) * (1 + (place >> axis) % 2)));
        assert_eq!(folder.load("v.npy").1, want.collect::<Vec<_>>());
    }
    folder.kmr("contract u.npy d.npy --axis 0 -o v.npy").fails(2, &["[3, 2, 2, 2]", "[2, 2]"]);
    folder.kmr("contract d.npy u.npy --axis 3 -o v.npy").fails(2, &["--axis"]);
}

#[test]
fn a_traced_operator_prints_its_wall_times() {
    let (folder, _) = operator();
    let ran = folder.kmr("apply a.mtx b.npy -o c.npy --trace t.json --json").succeeds();
    let json = ran.json();
    let profile = json["profile"].as_str().unwrap();
    assert!(profile.contains("of `operator`") && profile.contains("wall time"), "{profile}");
}

#[test]
fn helmholtz_takes_its_factors_in_order_and_names_shapes_that_disagree() {
    let folder = Folder::new();
    folder.save("d.npy", &[2, 2], &[-1.0, 1.0, -1.0, 1.0]);
    // U has the slopes 1, 2 and 4, and G's factors are 1, 10, 100 and so on.
    folder.save("u.npy", &[3, 2, 2, 2], &(0..24).map(f64::from).collect::<Vec<_>>());
    let g = Vec::from_iter((0..144).map(|place| 10_f64.powi(place / 24)));
    folder.save("g.npy", &[6, 3, 2, 2, 2], &g);
    let fluxes = [1.0 + 2e3 + 4e4, 1e3 + 20.0 + 4e5, 1e4 + 2e5 + 400.0];
    let term = |place: i32, axis: usize| fluxes[axis] * f64::from(4 * (place >> axis & 1) - 2);
    for (flag, mass) in [("", 0), ("--mass u.npy", 1)] {
        folder.kmr(&format!("helmholtz d.npy u.npy g.npy -o w.npy {flag}")).succeeds();
        let want = |at| (0..3).map(|axis| term(at, axis)).sum::<f64>() + f64::from(mass * at * at);
        assert_eq!(folder.load("w.npy").1, Vec::from_iter((0..24).map(want)));
    }
    let both = ["[3, 2, 2, 2]", "[2, 2]"];
    for files in ["u.npy d.npy g.npy", "d.npy u.npy d.npy", "d.npy u.npy g.npy --mass d.npy"] {
        folder.kmr(&format!("helmholtz {files} -o w.npy")).fails(2, &both);
    }
    folder.kmr("helmholtz d.npy u.npy g.npy -o g.npy").fails(2, &["the input g.npy"]);
}

#[test]
fn a_huge_sparse_operator_is_refused_for_its_size_in_l1_and_not_on_the_host() {
    let folder = Folder::new();
    let banner = "%%MatrixMarket matrix coordinate real general";
    folder.write("a.mtx", format!("{banner}\n1000000 1000000 1\n1 1 1\n"));
    folder.write("b.mtx", format!("{banner}\n1000000 1 0\n"));
    folder.kmr("apply a.mtx b.mtx -o c.npy").fails(2, &["does not fit in L1"]);
}
