// The NoC as an object. Its calls move bytes between endpoints: buffers, tensors, L1 and cores.
//
// Each kind of endpoint has a `noc_traits_t`, which says what arguments pick an address in it. The
// rules are those of the free functions.
#pragma once

#include "api/dataflow/dataflow_api.h"
#include "komorebi/objects/base.h"

template <typename Endpoint>
struct noc_traits_t;

/// Channels and ids change nothing.
enum class NocOptions : uint32_t {
    DEFAULT = 0,
    TXN_ID = 1,
    POSTED = 2,
    CUSTOM_VC = 4,
    MCAST_INCL_SRC = 8,
    INLINE_L1 = 16
};

constexpr NocOptions operator|(NocOptions a, NocOptions b) {
    return NocOptions(uint32_t(a) | uint32_t(b));
}
constexpr bool has_flag(NocOptions all, NocOptions flag) { return uint32_t(all) & uint32_t(flag); }

struct NocOptVals {
    uint32_t vc = NOC_UNICAST_WRITE_VC;
    uint32_t trid = 0;
};

class Noc {
    template <typename T>
    using From = typename noc_traits_t<T>::src_args_type;
    template <typename T>
    using To = typename noc_traits_t<T>::dst_args_type;
    static constexpr uint32_t kAnySize = NOC_MAX_BURST_SIZE + 1;

public:
    enum class AddressType { NOC, LOCAL_L1 };

    KM_INLINE Noc() {}
    KM_INLINE explicit Noc(uint8_t id) : id_(id) {}

    KM_INLINE uint8_t get_noc_id() const { return id_; }
    KM_INLINE bool is_local_bank(uint32_t x, uint32_t y) const {
        return x == my_x[id_] && y == my_y[id_];
    }
    KM_INLINE bool is_local_addr(uint64_t address) const {
        return is_local_bank(address >> 36 & 63, address >> 42 & 63);
    }

    template <NocOptions = NocOptions::DEFAULT, uint32_t max_bytes = kAnySize, bool = true,
              typename Src, typename Dest>
    KM_INLINE void async_read(const Src& src, const Dest& dst, uint32_t bytes,
                              const From<Src>& from, const To<Dest>& to,
                              const NocOptVals& = {}) const {
        const uint32_t address = target<kLocal>(dst, to);
        noc_async_read<max_bytes>(source<kRemote>(src, from), address, bytes, id_);
    }

    template <NocOptions options = NocOptions::DEFAULT, uint32_t max_bytes = kAnySize, bool = true,
              typename Src, typename Dest>
    KM_INLINE void async_write(const Src& src, const Dest& dst, uint32_t bytes,
                               const From<Src>& from, const To<Dest>& to,
                               const NocOptVals& = {}) const {
        const uint32_t address = source<kLocal>(src, from);
        noc_async_write<max_bytes, true, is_posted(options)>(address, target<kRemote>(dst, to),
                                                             bytes, id_);
    }

    template <NocOptions options = NocOptions::DEFAULT, uint32_t = kAnySize, bool = true,
              typename Src, typename Dest>
    KM_INLINE void async_write_multicast(const Src& src, const Dest& dst, uint32_t bytes,
                                         uint32_t receivers, const From<Src>& from,
                                         const typename noc_traits_t<Dest>::dst_args_mcast_type& to,
                                         bool linked = false) const {
        refuse_ids<options>();
        static_assert(!is_posted(options), "tt-metal has no posted form of this call");
        const uint64_t all = noc_traits_t<Dest>::template dst_addr_mcast<kRemote>(dst, *this, to);
        if constexpr (has_flag(options, NocOptions::MCAST_INCL_SRC)) {
            noc_async_write_multicast_loopback_src(source<kLocal>(src, from), all, bytes, receivers,
                                                   linked, id_);
        } else {
            noc_async_write_multicast(source<kLocal>(src, from), all, bytes, receivers, linked,
                                      id_);
        }
    }

    /// Writes a whole word that needs no source in L1.
    template <NocOptions options = NocOptions::DEFAULT, typename Dest>
    KM_INLINE void inline_dw_write(const Dest& dst, uint32_t value, const To<Dest>& to,
                                   uint8_t bytes = 0xF, const NocOptVals& = {}) const {
        refuse_ids<options>();
        noc_inline_dw_write<InlineWriteDst::L1, is_posted(options)>(target<kRemote>(dst, to), value,
                                                                    bytes, id_);
    }

    /// Keeps the source's core for async_read_with_state(), and the size if `most` fits a packet.
    template <NocOptions = NocOptions::DEFAULT, uint32_t most = kAnySize, typename Src>
    KM_INLINE void set_async_read_state(const Src& src, uint32_t bytes, const From<Src>& from,
                                        const NocOptVals& = {}) const {
        if constexpr (most < kAnySize) {
            noc_async_read_one_packet_set_state(source<kRemote>(src, from), bytes, 0, id_);
        } else {
            noc_async_read_set_state(source<kRemote>(src, from), id_);
        }
    }

    template <NocOptions options = NocOptions::DEFAULT, uint32_t most = kAnySize, typename Src,
              typename Dest>
    KM_INLINE void async_read_with_state(const Src& src, const Dest& dst, uint32_t bytes,
                                         const From<Src>& from, const To<Dest>& to,
                                         const NocOptVals& = {}) const {
        static_assert(!has_flag(options, NocOptions::TXN_ID) || most < kAnySize,
                      "with a transaction id, a read with state is at most one packet");
        const uint32_t there = source<kRemote>(src, from), here = target<kLocal>(dst, to);
        if constexpr (most < kAnySize) {
            noc_async_read_one_packet_with_state(there, here, 0, id_);
        } else {
            noc_async_read_with_state(there, here, bytes, id_);
        }
    }

    template <NocOptions options = NocOptions::DEFAULT, uint32_t most = kAnySize, typename Dest>
    KM_INLINE void set_async_write_state(const Dest& dst, uint32_t bytes, const To<Dest>& to,
                                         const NocOptVals& = {}) const {
        refuse_ids<options>();
        const uint64_t address = target<kRemote>(dst, to);
        if constexpr (most < kAnySize) {
            noc_async_write_one_packet_set_state(address, bytes, id_);
        } else {
            noc_async_write_set_state(address, id_);
        }
    }

    template <NocOptions options = NocOptions::DEFAULT, uint32_t most = kAnySize, typename Src,
              typename Dest>
    KM_INLINE void async_write_with_state(const Src& src, const Dest& dst, uint32_t bytes,
                                          const From<Src>& from, const To<Dest>& to,
                                          const NocOptVals& = {}) const {
        refuse_ids<options>();
        const uint32_t here = source<kLocal>(src, from), there = target<kRemote>(dst, to);
        if constexpr (most < kAnySize) {
            noc_async_write_one_packet_with_state<is_posted(options)>(here, there, id_);
        } else {
            noc_async_write_with_state<is_posted(options)>(here, there, bytes, id_);
        }
    }

    /// Starts to fill some of this core's L1 with zeros, by reads of the firmware's.
    template <typename Dest>
    KM_INLINE void async_write_zeros(const Dest& dst, uint32_t bytes,
                                     const To<Dest>& to = {}) const {
        const uint32_t address = target<kLocal>(dst, to);
        for (uint32_t done = 0; done < bytes; done += MEM_ZEROS_SIZE) {
            const uint32_t step = bytes - done < MEM_ZEROS_SIZE ? bytes - done : MEM_ZEROS_SIZE;
            noc_async_read(get_noc_addr(MEM_ZEROS_BASE, id_), address + done, step, id_);
        }
    }

    /// Starts to fill some of a tensor's page from `zeros`, which holds a packet of them at most.
    template <typename Dest, typename Zeros>
    KM_INLINE void async_write_zeros(const Dest& dst, uint32_t bytes, const To<Dest>& to,
                                     const Zeros& zeros) const {
        static_assert(Dest::is_dram, "these zeros are for a tensor in DRAM");
        ASSERT(uint64_t{to.offset_bytes} + bytes <= dst.get_aligned_page_size());
        const uint32_t from = source<kLocal>(zeros, {});
        const uint64_t address = target<kRemote>(dst, to);
        for (uint32_t done = 0; done < bytes; done += NOC_MAX_BURST_SIZE) {
            const uint32_t left = bytes - done;
            noc_async_write(from, address + done,
                            left < NOC_MAX_BURST_SIZE ? left : NOC_MAX_BURST_SIZE, id_);
        }
    }

    KM_INLINE void write_zeros_l1_barrier() const { noc_async_read_barrier(id_); }
    KM_INLINE void write_zeros_dram_barrier() const { noc_async_write_barrier(id_); }

    KM_INLINE bool is_read_trid_flushed(uint32_t id) const {
        return ncrisc_noc_read_with_transaction_id_flushed(id_, id);
    }

    template <NocOptions = NocOptions::DEFAULT>
    KM_INLINE void async_read_barrier(const NocOptVals& = {}) const {
        noc_async_read_barrier(id_);
    }

    template <NocOptions = NocOptions::DEFAULT>
    KM_INLINE void async_write_barrier(const NocOptVals& = {}) const {
        noc_async_write_barrier(id_);
    }

    template <NocOptions options = NocOptions::DEFAULT>
    KM_INLINE void async_writes_flushed(const NocOptVals& = {}) const {
        if constexpr (is_posted(options)) {
            static_assert(!has_flag(options, NocOptions::TXN_ID),
                          "posted writes have no transaction id");
            noc_async_posted_writes_flushed(id_);
        } else {
            noc_async_writes_flushed(id_);
        }
    }

    KM_INLINE void async_atomic_barrier() const { noc_async_atomic_barrier(id_); }
    KM_INLINE void async_full_barrier() const { noc_async_full_barrier(id_); }

private:
    static constexpr AddressType kRemote = AddressType::NOC, kLocal = AddressType::LOCAL_L1;

    static constexpr bool is_posted(NocOptions options) {
        return has_flag(options, NocOptions::POSTED);
    }

    template <NocOptions options>
    static KM_INLINE void refuse_ids() {
        static_assert(!has_flag(options, NocOptions::TXN_ID), "this call takes no transaction id");
    }

    template <AddressType type, typename Src>
    KM_INLINE uint64_t source(const Src& src, const From<Src>& from) const {
        return noc_traits_t<Src>::template src_addr<type>(src, *this, from);
    }

    template <AddressType type, typename Dest>
    KM_INLINE uint64_t target(const Dest& dst, const To<Dest>& to) const {
        return noc_traits_t<Dest>::template dst_addr<type>(dst, *this, to);
    }

    uint8_t id_ = noc_index;
};

struct DataflowBufferArgs {
    uint32_t offset_bytes = 0;
};

namespace km::objects {

/// The traits of an endpoint in this core's L1, which has `km_source()` and `km_target()`.
template <typename Endpoint>
struct LocalTraits {
    using src_args_type = DataflowBufferArgs;
    using dst_args_type = DataflowBufferArgs;
    struct dst_args_mcast_type {
        uint32_t noc_x_start = 0, noc_y_start = 0, noc_x_end = 0, noc_y_end = 0, offset_bytes = 0;
    };

    template <Noc::AddressType type>
    static KM_INLINE uint32_t src_addr(const Endpoint& src, const Noc&, const src_args_type& at) {
        static_assert(type == Noc::AddressType::LOCAL_L1, "a read's source is a tensor or a core");
        return src.km_source() + at.offset_bytes;
    }

    template <Noc::AddressType type>
    static KM_INLINE uint32_t dst_addr(const Endpoint& dst, const Noc&, const dst_args_type& at) {
        static_assert(type == Noc::AddressType::LOCAL_L1, "a write's target is a tensor or a core");
        return dst.km_target() + at.offset_bytes;
    }

    template <Noc::AddressType>
    static KM_INLINE uint64_t dst_addr_mcast(const Endpoint& dst, const Noc&,
                                             const dst_args_mcast_type& at) {
        return get_noc_multicast_addr(at.noc_x_start, at.noc_y_start, at.noc_x_end, at.noc_y_end,
                                      dst.km_target() + at.offset_bytes);
    }
};

/// The same for memory that cannot be the target of a multicast.
template <typename Endpoint>
struct UnicastTraits : LocalTraits<Endpoint> {
    template <Noc::AddressType, typename... Any>
    static uint64_t dst_addr_mcast(const Any&...) = delete;
};

/// The traits of an endpoint that is the same as source and as target. `Args` has `km_address()`.
template <typename Endpoint, typename Args>
struct RemoteTraits {
    using src_args_type = Args;
    using dst_args_type = Args;

    template <Noc::AddressType type>
    static KM_INLINE uint64_t src_addr(const Endpoint& endpoint, const Noc& noc, const Args& at) {
        return at.template km_address<type == Noc::AddressType::LOCAL_L1>(endpoint,
                                                                          noc.get_noc_id());
    }

    template <Noc::AddressType type>
    static KM_INLINE uint64_t dst_addr(const Endpoint& endpoint, const Noc& noc, const Args& at) {
        return src_addr<type>(endpoint, noc, at);
    }
};

}  // namespace km::objects
