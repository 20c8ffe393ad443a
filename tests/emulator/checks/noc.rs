//! The rules of transfers.

use std::time::Duration;

use komorebi::{
    Buffer, Format, Kernel, Kernels, Program, Result,
    ndarray::{Array2, s},
};

use super::cases::{
    assert_copies_a_tile, assert_reports, assert_runs, assert_snapshot, emulator, input, launch,
};

#[test]
fn data_cannot_be_pushed_loaded_or_sent_before_its_read_barrier() {
    for case in ["push_before_barrier", "load_before_barrier", "send_before_barrier"] {
        assert_reports(case, 1, "noc-read-barrier");
    }
}

#[test]
fn a_source_cannot_be_freed_or_changed_before_the_flush_of_its_own_noc() {
    for case in ["pop_before_flush", "flush_other_noc", "store_before_flush", "read_before_flush"] {
        assert_reports(case, 1, "noc-write-flush");
    }
    assert_reports("flush_posted_only", 1, "noc-write-flush");
    assert_copies_a_tile("flush_only", 1);
}

#[test]
fn a_kernel_cannot_return_with_a_transfer_unfinished() {
    for case in ["return_with_read", "return_with_write", "return_with_increment"] {
        assert_reports(case, 1, "noc-unfinished");
    }
}

#[test]
fn data_then_a_flag_needs_no_barrier_between_them_and_an_answer_serves_as_a_flush() {
    for case in ["data_then_flag", "polled_flag", "answer_for_flush"] {
        assert_copies_a_tile(case, 2);
    }
}

#[test]
fn a_read_from_dram_needs_addresses_that_are_equal_modulo_64_but_not_aligned() {
    assert_reports("misaligned", 1, "noc-alignment");
    // Bytes 66 to 95 of a tile are these elements of its third row.
    assert_eq!(assert_runs("congruent", 1).slice(s![0, 1..16]), input().slice(s![2, 1..16]));
}

#[test]
fn a_multicast_must_count_its_real_receivers() {
    assert_reports("miscount", 8, "noc-multicast");
    assert_runs("bystanders", 1 + 6);
}

#[test]
fn a_multicast_to_cores_outside_the_program_gets_one_warning_and_goes_on() {
    let session = emulator().open().unwrap();
    for _ in 0..2 {
        launch(&session, "bystanders", 1).unwrap();
    }
    let [warning] = &session.warnings()[..] else { panic!("{:?}", session.warnings()) };
    assert_snapshot("bystanders", "noc-bystanders", warning);
}

#[test]
fn a_split_that_underflows_or_leaves_cores_idle_is_caught_and_partition_does_neither() {
    assert_reports("uneven_split", 4, "noc-address");
    assert_reports("idle_cores", 8, "noc-length");
    for cores in [4, 8] {
        assert_eq!(assert_runs("partition", cores), input());
    }
}

#[test]
fn a_transfer_stays_inside_one_buffer_or_tensor() {
    assert_reports("off_the_buffer", 1, "noc-range");
    assert_reports("nowhere", 2, "noc-range");
    assert_reports("no_core", 1, "noc-address");
}

#[test]
fn a_local_cannot_be_the_source_of_a_write() {
    assert_reports("from_the_stack", 1, "noc-private");
}

#[test]
fn an_accessor_must_have_the_page_size_of_its_tensor() {
    assert_reports("wrong_page_size", 1, "accessor-page-size");
}

#[test]
fn another_core_may_read_a_page_only_if_the_signal_came_after_the_write_barrier() {
    assert_reports("signal_before_barrier", 2, "dram-race");
    assert_runs("signal_after_barrier", 2);
}

#[test]
fn a_read_finds_what_its_core_has_flushed_even_with_no_modelled_time() -> Result<()> {
    let reader = "void kernel_main() {
        const auto at = [](uint32_t index) {
            return TensorAccessor(TensorAccessorArgs<0>(), get_arg_val<uint32_t>(index), 2048);
        };
        cb_reserve_back(0, 2);
        const uint32_t first = get_write_ptr(0), second = first + 2048;
        noc_async_read_page(0, at(0), first), noc_async_read_barrier();
        noc_async_write_page(0, at(1), first), noc_async_writes_flushed();
        noc_async_read_page(0, at(1), second), noc_async_read_barrier();
        noc_async_write_page(0, at(2), second), noc_async_write_barrier();
    }";
    let idle = "void kernel_main() {}";
    let files = [("reader.cpp", reader), ("compute.cpp", idle), ("writer.cpp", idle)];
    let session = emulator().open()?;
    let filled = |value: f32| Array2::from_elem((32, 32), value);
    let [x, between, y] =
        [3.0, 1.0, 0.0].map(|it| session.tensor(&filled(it), Format::Bf16).unwrap());
    let program = Program::builder("back").kernels(Kernels::embedded("back", &files)).cores(0..1);
    let program = program.vectors(true).buffer(Buffer::tiles(0, 2, Format::Bf16));
    let program = program.accessor(Kernel::Reader, &x).args(Kernel::Reader, (&x, &between, &y));
    session.launch(&program.build()?, Duration::from_secs(60))?;
    assert_eq!(y.read::<f32, _>()?, filled(3.0));
    Ok(())
}
