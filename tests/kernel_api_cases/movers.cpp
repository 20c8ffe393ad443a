// Three cores in a row each fill a page of 64 words in some way, and write it to their row of the
// result. Row r of the source holds 100 r, 100 r + 1 and so on.
#include "api/alignment.h"
#include "api/dataflow/circular_buffer.h"
#include "api/dataflow/dataflow_buffer.h"
#include "api/dataflow/noc_semaphore.h"
#include "api/debug/dprint_pages.h"
#include "api/debug/ring_buffer.h"
#include "api/numeric/bfloat16.h"
#include "api/numeric/float32.h"
#include "api/numeric/int32.h"
#include "api/scratchpad.h"
#include "cases.h"
#include "ckernel.h"
#include "experimental/kernel_args.h"
#include "internal/mod_div_lib.h"
#include "internal/scoped_lock_cache_ops.h"

constexpr uint32_t kBytes = 256, kSmall = kBytes;
constexpr auto kReadPointer = CircularBuffer::AddrSelector::READ_PTR;
constexpr auto kWritePointer = CircularBuffer::AddrSelector::WRITE_PTR;
constexpr auto kWithSender = NocOptions::MCAST_INCL_SRC, kPosted = NocOptions::POSTED;

struct Mover {
    const Noc noc{noc_index};
    const decltype(TensorAccessor(tensor::source)) source{tensor::source};
    CircularBuffer page{dfb::page};
    const Scratchpad<uint32_t> spare{scratch::spare};
    Semaphore<> ready{sem::ready}, done{sem::done};
    const uint32_t me = get_absolute_logical_x(), next = (me + 1) % 3 + 1;
    const uint32_t to = page.get_write_ptr(), from = spare.get_base_address();
    const uint32_t flag = get_semaphore<ProgrammableCoreType::TENSIX>(sem::done);
    const uint32_t base = source.get_bank_base_address();

    void read(uint32_t row, uint32_t address) const {
        noc.async_read(source, CoreLocalMem<uint32_t>(address), kBytes, {.page_id = row}, {});
        noc.async_read_barrier();
    }

    void put(std::initializer_list<uint32_t> words) const {
        noc.async_write_zeros(page, kBytes);
        noc.write_zeros_l1_barrier();
        CoreLocalMem<uint32_t> at(to);
        for (const uint32_t word : words) {
            *at++ = word;
        }
    }

    // Returns once all three have called it.
    void meet() {
        ready.inc_multicast(noc, 1, 2, 3, 2, 1, 2);
        noc.async_atomic_barrier();
        ready.wait_min(2 * ++meetings);
    }
    uint32_t meetings = 0;

    // Signals the next core, behind the writes to it, and waits for the same.
    void pass_on() {
        done.up(noc, next, 2, 1);
        noc.async_atomic_barrier();
        done.wait(1);
    }

    uint64_t row(uint32_t index) const { return source.get_noc_addr(index); }
    uint64_t beside(uint32_t address) const { return get_noc_addr(next, 2, address); }
    static uint64_t all(uint32_t address) { return get_noc_multicast_addr(1, 2, 3, 2, address); }
    volatile uint32_t* word() const { return reinterpret_cast<volatile uint32_t*>(flag); }

    template <uint32_t parts>
    void unrolled() const {
#pragma GCC unroll parts
        for (uint32_t part = 0; part < parts; part++) {
            noc_async_read(row(me) + part * kBytes / parts, to + part * kBytes / parts,
                           kBytes / parts);
        }
    }

    void arguments() const {
        constexpr auto first = TensorAccessorArgs<1>();
        constexpr auto second = TensorAccessorArgs<first.next_compile_time_args_offset(),
                                                   first.next_common_runtime_args_offset()>();
        constexpr uint32_t named = get_named_compile_time_arg_val("seven");
        put({get_compile_time_arg_val(0), second.get_aligned_page_size(), named,
             get_arg(args::seven), get_arg(args::tens), get_vararg(0),
             get_common_arg_val<uint32_t>(1) + get_common_vararg(0),
             *CoreLocalMem<uint32_t>(get_arg_addr(1)),
             *CoreLocalMem<uint32_t>(get_common_arg_addr(0)), get_absolute_logical_y(),
             noc.get_noc_id(), noc.is_local_addr(get_noc_addr(2, 2, 0))});
    }

    void facts() const {
        const DataflowBuffer tiles(dfb::tiles);
        constexpr uint32_t bytes = get_tile_size(dfb::tiles), rows = unpack_tile_r_dim[dfb::tiles];
        const LocalCBInterface& state = get_local_cb_interface(dfb::page);
        put({bytes,
             rows,
             tiles.get_tile_size(),
             tiles.get_tile_hw(),
             tiles.get_tile_r_dim(),
             tiles.get_tile_c_dim(),
             tiles.get_tile_num_faces(),
             uint32_t(tiles.get_dataformat()),
             tiles.get_id(),
             tiles.get_stride_size(),
             tiles.get_entry_size(),
             tiles.get_total_num_entries(),
             tiles.get_total_size_bytes(),
             page.get_cb_id(),
             state.fifo_page_size,
             state.fifo_limit - state.fifo_wr_ptr,
             page.get_read_ptr() - state.fifo_rd_ptr,
             page.pages_reservable_at_back(2),
             page.pages_available_at_front(1),
             spare.size(),
             spare.size_in_bytes(),
             uint32_t(get_dataformat(dfb::page)),
             get_tile_hw(dfb::page),
             get_write_ptr(dfb::spare) - from,
             TensorAccessorArgs<3>::next_compile_time_args_offset(),
             decltype(source)::is_dram,
             AllocatorBank<AllocatorBankType::DRAM>().get_noc_addr_from_bank_id(
                 2, source.get_bank_base_address(), 0) == row(2)});
    }

    void helpers() const {
        WAYPOINT("HELP");
        uint32_t count = 0;
        for (auto at = spare.begin(); at != spare.end(); ++at) {
            *at = ++count;
        }
        invalidate_l1_cache();
        put({align(mulsi3(5, 13), 48), align_power_of_2(65, 32), is_power_of_2(64),
             bits(bf16_to_fp32(0x3FC0)), fp32_to_bf16(1.01171875f),
             fp32_to_bf16_truncate(1.01171875f), bfloat16_greater(0xBF80, 0xC000),
             bfloat16_greater(0xBF80, 0x3F80), spare[63],
             ckernel::load_blocking(spare.local_mem().get_unsafe_ptr() + 4),
             (spare.local_mem() + 3).get_address() - from});
    }

    void constants() const {
        constexpr auto& all = kernel_compile_time_args;
        put({get_ct_arg<0>(), all[me], uint32_t(all.size()), all.back(), all.data()[2], VALID,
             tt::CB::c_intermed1, noc_mode == DM_DEDICATED_NOC,
             NOC_XY_ADDR(DYNAMIC_NOC_X(1, 3), DYNAMIC_NOC_Y(1, 2), 64) == get_noc_addr(3, 2, 64),
             get_noc_addr_helper(NOC_XY_ENCODING(3, 2), 64) == get_noc_addr(3, 2, 64),
             MulticastEndpoint().get_noc_multicast_addr(1, 2, 3, 2, to, 0) == Mover::all(to)});
    }

    void comparisons() const {
        put({float32_greater(bits(2), bits(1)), float32_greater(bits(-1), bits(-2)),
             float32_greater(bits(-1), NEG_INF_FLOAT32), float32_greater(bits(-1), bits(1)),
             float32_greater(bits(0), bits(-0.0f)), float32_greater(NAN_FLOAT32, bits(1)),
             float32_greater(bits(1), ~0u), int32_greater(1, NEG_INF_INT32),
             int32_greater(-2, -1)});
    }

    // None of these may change a word.
    void marks() {
        put({1, 2});
        const auto whole = page.scoped_lock();
        const auto part = spare.scoped_lock(60, 4);
        const auto words = CoreLocalMem<uint32_t>(to).scoped_lock(2);
        scoped_lock_acquire_cache_ops(to, 8);
        clobber_all_memory();
        scoped_lock_release_cache_ops(to, 8);
        WATCHER_RING_BUFFER_PUSH(*CoreLocalMem<uint32_t>(to) = 3);
    }

    void delay() const {
        const uint64_t start = km::target::now();
        riscv_wait(5000);
        put({uint32_t(km::target::now() - start) / 100});
    }

    // The distance from page 1 to page 9, which is next in its bank.
    template <typename Generator>
    static uint32_t stride(const Generator& pages) {
        return get_noc_addr(9, pages) - pages.get_noc_addr(1);
    }

    void strides() const {
        put({stride(InterleavedAddrGen<true>{base, 100}),
             stride(InterleavedPow2AddrGen<true>{base, 2}),
             stride(InterleavedPow2AddrGenFast<true>{base, 9}),
             stride(InterleavedAddrGenFast<true>{base, 4, DataFormat::Float16_b}),
             stride(InterleavedAddrGenFast<true>{base, 4, DataFormat::Bfp8_b}),
             stride(InterleavedAddrGenFast<true>{base, 4, DataFormat::Bfp4_b}),
             stride(InterleavedAddrGenFast<true, 256>{base, 4, DataFormat::Float32})});
    }

    // Clears all but the first four words of this core's row of the source.
    void clear_row() {
        put({});
        noc.async_write_zeros(source, kBytes - 16, {.page_id = me, .offset_bytes = 16},
                              CoreLocalMem<uint32_t>(to));
        noc.write_zeros_dram_barrier();
        read(me, to);
    }

    // clang-format off
    void apply(uint32_t line) {
        switch (line) {
        CASE(arguments())
        CASE(facts())
        CASE(helpers())
        CASE(constants())
        CASE(comparisons())
        CASE(marks())
        CASE(delay())
        CASE(strides())
        CASE(clear_row())
        CASE(read(me, to); if (me == 1) tt::data_movement::common::print_u32_pages(to, 2, 2, 1), DPRINT("{}", TileSlice(dfb::page, 0, {0, 1, 1, 0, 3, 1}, TSLICE_INPUT_CB, TSLICE_WR_PTR)))

        // Each core reads its own row.
        CASE(noc.async_read(source, use<kWritePointer>(page), kBytes, {.page_id = me}, {}); noc.async_full_barrier())
        CASE(noc.async_read(AllocatorBank<AllocatorBankType::DRAM>(), page, kBytes, {.bank_id = me, .addr = source.get_bank_base_address()}, {}); noc.async_read_barrier())
        CASE(noc.async_read(PrecomposedUnicastEndpoint(), UnicastEndpoint(), kBytes, {.noc_addr = row(me)}, {.addr = to}); noc.async_read_barrier())
        CASE(noc.set_async_read_state<NocOptions::DEFAULT, kSmall>(source, kBytes, {.page_id = me}); noc.async_read_with_state<NocOptions::DEFAULT, 1>(source, page, 0, {.page_id = me}, {}); noc.async_read_barrier())
        CASE(noc_async_read(get_noc_addr_from_bank_id<true>(me, source.get_bank_base_address()), to, kBytes); noc_async_read_barrier())
        CASE(noc_async_read_page(me, std::get<1>(make_tensor_accessors(tensor::both)), to); noc_async_read_barrier())
        CASE(unrolled<4>(); noc_async_read_barrier())
        CASE(noc.set_async_read_state(source, 0, {.page_id = me}); noc.async_read_with_state(source, page, kBytes, {.page_id = me}, {}); noc.async_read_barrier())
        CASE(noc_async_read_page(me, source, to); noc_async_read_barrier())
        CASE(noc_async_read_tile(me, source, to); noc_async_full_barrier())
        CASE(noc_async_read_set_trid(3); noc_async_read_one_packet(row(me), to, kBytes); noc_async_read_barrier_with_trid(3))
        CASE(noc_async_read_set_state(row(me)); noc_async_read_with_state(row(me), to, kBytes); noc_async_read_barrier())
        CASE(noc_async_read_one_packet_set_state(row(me), kBytes); noc_async_read_one_packet_with_state(row(me), to); noc_async_read_barrier())
        CASE(noc_async_read_one_packet_set_state(row(me), kBytes); noc_async_read_one_packet_with_state_with_trid(row(me) - 64, 64, to, 1); noc_async_read_barrier())
        CASE(noc_async_read_page(me, InterleavedAddrGen<true>{.bank_base_address = base, .page_size = kBytes}, to); while (!ncrisc_noc_reads_flushed(noc_index)) {})
        CASE(noc_async_read_tile(me, InterleavedAddrGenFast<true, 64>{base, kBytes, DataFormat::UInt32}, to); while (!ncrisc_dynamic_noc_reads_flushed(noc_index)) {})
        CASE(noc_async_read_page(me, InterleavedPow2AddrGenFast<true>{base, 8}, to); while (!ncrisc_noc_read_with_transaction_id_flushed(noc_index, 0)) {})
        CASE(noc.async_read<NocOptions::TXN_ID>(source, page, kBytes, {.page_id = me}, {}, {.trid = 2}); while (!noc.is_read_trid_flushed(2)) {})

        // Each core gives its row to the next.
        CASE(read(me, from); noc.async_write(spare, UnicastEndpoint(), kBytes, {}, {.noc_x = next, .noc_y = 2, .addr = to}); noc.async_writes_flushed(); read(3, from); noc.async_write_barrier(); meet())
        CASE(read(me, from); noc.set_async_write_state(UnicastEndpoint(), 0, {.noc_x = next, .noc_y = 2}); noc.async_write_with_state(spare, UnicastEndpoint(), kBytes, {}, {.addr = to}); noc.async_write_barrier(); meet())
        CASE(read(me, from); noc.set_async_write_state<NocOptions::DEFAULT, kSmall>(UnicastEndpoint(), kBytes, {.noc_x = next, .noc_y = 2}); noc.async_write_with_state<NocOptions::DEFAULT, kSmall>(spare, UnicastEndpoint(), 0, {}, {.addr = to}); noc.async_write_barrier(); meet())
        CASE(read(me, from); noc_async_write(from, UnicastEndpoint().get_noc_unicast_addr(next, 2, to, 0), kBytes); noc_async_writes_flushed(); read(3, from); noc_async_write_barrier(); meet())
        CASE(read(me, from); noc.async_write<NocOptions::POSTED>(spare, UnicastEndpoint(), kBytes, {}, {next, 2, to}); noc.async_writes_flushed<NocOptions::POSTED>(); read(3, from); pass_on())
        CASE(read(me, from); noc_async_write_one_packet<true, true>(from, beside(to), kBytes); noc_async_posted_writes_flushed(); read(3, from); pass_on())
        CASE(read(me, from); noc_async_write_set_trid(2); noc_async_write_one_packet(from, beside(to), kBytes); noc_async_write_flushed_with_trid(2); read(3, from); noc_async_write_barrier_with_trid(2); meet())
        CASE(read(me, from); noc_async_write_one_packet_set_state(beside(0), kBytes); noc_async_write_one_packet_with_state(from, to); noc_async_write_barrier(); meet())
        CASE(read(me, from); noc_async_write_set_state(beside(0)); noc_async_write_with_state(from, to, kBytes); while (!ncrisc_noc_nonposted_writes_sent(noc_index)) {} read(3, from); while (!ncrisc_noc_nonposted_writes_flushed(noc_index)) {} meet())
        CASE(read(me, from); noc_async_write_one_packet_set_state<true>(beside(0), kBytes); noc_async_write_one_packet_with_state<true>(from, to); while (!ncrisc_noc_posted_writes_sent(noc_index)) {} read(3, from); pass_on())
        CASE(read(me, from); noc.set_async_write_state<kPosted>(UnicastEndpoint(), 0, {next, 2}); noc.async_write_with_state<kPosted>(spare, UnicastEndpoint(), kBytes, {}, {.addr = to}); while (!ncrisc_dynamic_noc_posted_writes_sent(noc_index)) {} read(3, from); pass_on())
        CASE(read(me, from); noc_async_write_one_packet_with_trid(from, beside(to), kBytes, 4); while (!ncrisc_noc_nonposted_write_with_transaction_id_sent(noc_index, 4)) {} read(3, from); pass_on())
        CASE(read(me, from); noc_async_write_one_packet_with_trid_set_state(beside(0)); noc_async_write_one_packet_with_trid_with_state(from, to, kBytes, 4); while (!ncrisc_noc_nonposted_write_with_transaction_id_flushed(noc_index, 4)) {} read(3, from); meet())
        CASE(read(me, from); ncrisc_noc_fast_write_any_len<noc_mode>(noc_index, write_cmd_buf, from, beside(to), kBytes, 1, false, false, 1, true); while (!ncrisc_dynamic_noc_nonposted_writes_sent(noc_index)) {} read(3, from); pass_on())

        // The first core gives row 3 to all.
        CASE(if (me == 0) read(3, to), noc.async_write_multicast(use<kWritePointer>(page), page, kBytes, 2, {}, {1, 2, 3, 2}), noc.async_write_barrier(); meet())
        CASE(if (me == 0) read(3, from), noc.async_write_multicast<kWithSender>(spare, MulticastEndpoint(), kBytes, 3, {}, {1, 2, 3, 2, to}), noc.async_write_barrier(); meet())
        CASE(if (me == 0) read(3, to), noc_async_write_multicast(to, all(to), kBytes, 2), noc_async_write_barrier(); meet())
        CASE(if (me == 0) read(3, from), noc_async_write_multicast_loopback_src(from, all(to), kBytes, 3), noc_async_write_barrier(); meet())
        CASE(if (me == 0) { read(3, to); noc_async_write_multicast_one_packet(to, all(to), kBytes, 2); while (!ncrisc_dynamic_noc_nonposted_writes_flushed(noc_index)) {} } meet())
        CASE(if (me == 0) read(3, from), read(3, to), ncrisc_noc_fast_write_any_len(noc_index, write_cmd_buf, from, all(to), kBytes, 4, true, false, 2, true, true), noc_async_posted_writes_flushed(), read(0, from); meet())

        // Each core ends with 5 in a semaphore.
        CASE(done.set(4); done.up(3); done.down(2); put({done.value()}))
        CASE(done.up(noc, next, 2, 5); done.wait(5); noc.async_atomic_barrier(); put({done.value()}))
        CASE(ready.set(5); ready.relay_unicast(noc, done, next, 2); done.wait(5); noc.async_write_barrier(); put({done.value()}))
        CASE(if (me == 0) done.set(5), done.set_multicast(noc, 1, 2, 3, 2, 2), noc.async_write_barrier(); done.wait(5); put({done.value()}))
        CASE(if (me == 0) ready.set(5), ready.relay_multicast<kWithSender>(noc, done, 1, 2, 3, 2, 3), noc.async_write_barrier(); done.wait(5); put({done.value()}))
        CASE(noc.inline_dw_write(UnicastEndpoint(), 5, {next, 2, flag}); done.wait(5); noc.async_write_barrier(); put({done.value()}))
        CASE(noc_inline_dw_write(beside(flag), 5); noc_semaphore_wait(word(), 5); noc_async_write_barrier(); put({*word()}))
        CASE(noc_semaphore_inc(beside(flag), 5); noc_semaphore_wait_min(word(), 1); noc_async_atomic_barrier(); put({*word()}))
        CASE(ready.set(5); noc_semaphore_set_remote(get_semaphore(sem::ready), beside(flag)); done.wait(5); noc_async_write_barrier(); put({*word()}))
        CASE(if (me == 0) noc_semaphore_set(word(), 5), noc_semaphore_set_multicast(flag, all(flag), 2), noc_async_write_barrier(); done.wait(5); put({*word()}))
        CASE(noc_semaphore_inc<true>(get_noc_addr(VIRTUAL_TENSIX_START_X + me, VIRTUAL_TENSIX_START_Y, flag), 5); done.wait(5); put({*word()}))
        CASE(noc_inline_dw_write<InlineWriteDst::L1>(beside(flag), 5); done.wait(5); noc_async_write_barrier(); put({*word()}))
        CASE(noc.inline_dw_write<kPosted>(UnicastEndpoint(), 5, {next, 2, flag}); noc_async_posted_writes_flushed(); done.wait(5); put({*word()}))
        CASE(noc_semaphore_inc(beside(flag), 5); while (!ncrisc_noc_nonposted_atomics_flushed(noc_index)) {} done.wait(5); put({*word()}))
        CASE(Semaphore<>(SemaphoreBindingToken{sem::done, SemScope::LOCAL_NONATOMIC}).up(noc, next, 2, 5); while (!ncrisc_dynamic_noc_nonposted_atomics_flushed(noc_index)) {} done.wait(5); put({*word()}))

        CASE(put({get_common_arg_val<uint32_t>(9)}))
        CASE(put({get_vararg(1)}))
        }
    }
    // clang-format on
};

void kernel_main() {
    Mover mover;
    mover.page.reserve_back(1);
    mover.apply(get_arg(args::line));
    mover.page.push_back(1);
    mover.page.wait_front(1);
    mover.noc.async_write(use<kReadPointer>(mover.page), TensorAccessor(tensor::result), kBytes, {},
                          {.page_id = mover.me});
    mover.noc.async_write_barrier();
    mover.page.pop_front(1);
}
