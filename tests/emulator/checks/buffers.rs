//! The rules of circular buffers.

use super::cases::{assert_copies_a_tile, assert_reports, assert_runs};

#[test]
fn a_push_may_end_at_the_buffers_end_but_not_cross_it() {
    assert_reports("push_wraps", 1, "buffer-wrap");
    assert_runs("five_then_seven", 1);
}

#[test]
fn a_consumer_that_counts_one_page_more_learns_that_the_producer_has_returned() {
    assert_reports("one_page_short", 8, "deadlock");
}

#[test]
fn waiting_for_more_pages_than_a_buffer_holds_reports_both_kernels() {
    assert_reports("buffer_too_small", 1, "deadlock");
}

#[test]
fn a_push_needs_its_reserve_and_a_pop_its_wait_even_if_the_pages_happen_to_be_there() {
    assert_reports("push_unreserved", 1, "buffer-overflow");
    assert_reports("pop_unwaited", 1, "buffer-underflow");
}

#[test]
fn a_buffer_has_one_producer_and_one_consumer() {
    assert_reports("two_producers", 1, "buffer-roles");
    assert_reports("two_consumers", 1, "buffer-roles");
}

#[test]
fn compute_stays_inside_the_pages_that_it_reserved_or_waited_for() {
    assert_reports("pack_unreserved", 1, "buffer-window");
    assert_reports("unpack_unwaited", 1, "buffer-window");
}

#[test]
fn transfers_stay_inside_the_pages_that_their_kernel_reserved_or_waited_for() {
    for case in ["fill_at_read_pointer", "fill_after_push", "fill_next_buffer", "send_unwaited"] {
        assert_reports(case, 1, "buffer-window");
    }
}

#[test]
fn reserving_ahead_filling_an_empty_buffer_once_and_scratch_are_all_allowed() {
    for case in ["reserve_ahead", "push_once_unreserved", "scratch"] {
        assert_copies_a_tile(case, 1);
    }
}

#[test]
fn a_buffer_that_the_program_lacks_is_named_with_those_that_it_has() {
    assert_reports("no_buffer", 1, "no-buffer");
}
