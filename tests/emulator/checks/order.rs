//! The order between cores, the NoC's own rules, and loops that cannot end.

use komorebi::ndarray::s;

use super::cases::{assert_snapshot, emulator, input, launch_from};

/// The case gives its known report, and the same code under other schedules. Its twin gives none,
/// and copies the first tile.
#[track_caller]
fn assert_only_the_mistake_reports(case: &str, cores: usize, code: &str) {
    for seed in [None].into_iter().chain((0..12).map(Some)) {
        let builder = seed.into_iter().fold(emulator(), |it, seed| it.schedule_seed(seed));
        let session = builder.open().unwrap();
        let error = launch_from(&session, ("order", case, false), cores).expect_err(case);
        let report = error.report().unwrap_or_else(|| panic!("{error}"));
        if seed.is_none() {
            assert_snapshot(case, code, report);
        }
        // An unlucky schedule hangs before the check has seen both sides.
        let hangs = report.code == "deadlock" && ["semaphore-race", "buffer-roles"].contains(&code);
        assert!(report.code == code || hangs, "{case} with {seed:?}:\n{report}");

        let twin = launch_from(&session, ("order", case, true), cores);
        let (output, _) = twin.unwrap_or_else(|error| panic!("{case} with {seed:?}:\n{error}"));
        assert_eq!(output.slice(s![..32, ..]), input().slice(s![..32, ..]), "{case}");
        assert_eq!(session.warnings(), []);
    }
}

#[test]
fn a_remote_write_needs_a_free_page_and_its_user_needs_the_signal() {
    for case in ["credit_before_reserve", "push_before_flag", "count_one_short", "stale_flag"] {
        assert_only_the_mistake_reports(case, 2, "l1-race");
    }
    assert_only_the_mistake_reports("taken_by_decrement", 2, "l1-race");
    assert_only_the_mistake_reports("own_write", 1, "l1-race");
}

#[test]
fn a_signal_stays_behind_its_data_only_on_the_same_path_or_after_a_barrier() {
    assert_only_the_mistake_reports("flag_overtakes", 2, "l1-race");
    assert_only_the_mistake_reports("flag_by_a_third", 3, "l1-race");
}

#[test]
fn unordered_writers_race_unless_they_write_the_same() {
    assert_only_the_mistake_reports("two_writers", 3, "l1-race");
    assert_only_the_mistake_reports("two_dram_writers", 2, "dram-race");
}

#[test]
fn a_remote_read_needs_its_source_ready() {
    assert_only_the_mistake_reports("read_before_ready", 2, "l1-race");
}

#[test]
fn only_a_chain_of_signals_orders_two_cores() {
    assert_only_the_mistake_reports("unrelated_signal", 4, "dram-race");
    assert_only_the_mistake_reports("unrelated_answer", 2, "noc-write-flush");
}

#[test]
fn a_semaphore_is_not_reset_or_passed_while_a_signal_may_be_on_its_way() {
    assert_only_the_mistake_reports("reset_after_credit", 2, "semaphore-race");
    assert_only_the_mistake_reports("skipped_value", 2, "semaphore-race");
}

#[test]
fn a_kernel_may_wait_for_a_page_that_another_pops_only_if_it_is_known_to_be_first() {
    assert_only_the_mistake_reports("wait_beside_pop", 1, "buffer-roles");
}

#[test]
fn packets_links_and_kept_state_follow_a_cards_rules() {
    assert_only_the_mistake_reports("long_packet", 1, "noc-length");
    assert_only_the_mistake_reports("only_itself", 1, "noc-multicast");
    assert_only_the_mistake_reports("link_left_open", 2, "noc-multicast");
    assert_only_the_mistake_reports("state_lost", 1, "noc-state");
}

#[test]
fn stores_and_transfers_stay_in_their_pages_and_formats() {
    assert_only_the_mistake_reports("store_past_buffer", 1, "buffer-window");
    assert_only_the_mistake_reports("store_after_push", 1, "buffer-window");
    assert_only_the_mistake_reports("past_the_page", 1, "noc-range");
    assert_only_the_mistake_reports("other_format", 1, "buffer-format");
}

#[test]
fn a_spin_on_what_nothing_can_change_is_a_deadlock_and_a_long_wait_is_none() {
    for case in ["plain_spin", "remote_spin", "spin_with_pauses", "spin_on_a_copy"] {
        assert_only_the_mistake_reports(case, 2, "deadlock");
    }
}
