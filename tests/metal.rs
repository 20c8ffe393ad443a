//! Opening the metal target where it cannot work. This needs the feature, and nothing installed.

#![cfg(feature = "metal")]

use std::{env, path::Path, process::Command};

use komorebi::{Error, Session, Target};

/// tt-metal itself would crash. The test runs itself again, with the environment changed.
#[test]
fn with_no_card_and_no_simulator_opening_says_what_to_install() {
    if env::var_os("KOMOREBI_TEST_CHILD").is_some() {
        let error = Session::builder().target(Target::Metal).open().unwrap_err();
        assert!(matches!(error, Error::Unavailable { target: Target::Metal, .. }), "{error}");
        return println!("{error}");
    }
    let has_card = Path::new("/dev/tenstorrent").exists();
    for simulator in [Some("/no/such/folder")].into_iter().chain((!has_card).then_some(None)) {
        let mut child = Command::new(env::current_exe().unwrap());
        child.arg("--nocapture").env("KOMOREBI_TEST_CHILD", "1").env_remove("TT_METAL_SIMULATOR");
        child.envs(simulator.map(|folder| ("TT_METAL_SIMULATOR", folder)));
        let output = child.output().unwrap();
        let said = String::from_utf8_lossy(&output.stdout);
        assert!(output.status.success() && said.contains("with-metal-simulator"), "{output:?}");
    }
}
