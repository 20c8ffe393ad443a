// Cores and DRAM banks as endpoints of `Noc`.
#pragma once

#include "api/dataflow/noc.h"

/// `{.noc_x, .noc_y, .addr}`. As this core's side of a transfer, only the address counts.
struct UnicastEndpoint {
    KM_INLINE uint64_t get_noc_unicast_addr(uint32_t x, uint32_t y, uint32_t address,
                                            uint8_t noc) const {
        return get_noc_addr(x, y, address, noc);
    }
};

/// `{.noc_addr}`.
struct PrecomposedUnicastEndpoint {};

/// `{.noc_x_start, .noc_y_start, .noc_x_end, .noc_y_end, .addr}`.
struct MulticastEndpoint {
    KM_INLINE uint64_t get_noc_multicast_addr(uint32_t x0, uint32_t y0, uint32_t x1, uint32_t y1,
                                              uint32_t address, uint8_t noc) const {
        return ::get_noc_multicast_addr(x0, y0, x1, y1, address, noc);
    }
};

enum class AllocatorBankType { L1, DRAM };

/// `{.bank_id, .addr}`.
template <AllocatorBankType type>
struct AllocatorBank {
    KM_INLINE uint64_t get_noc_addr_from_bank_id(uint32_t bank, uint32_t address,
                                                 uint8_t noc) const {
        return ::get_noc_addr_from_bank_id<type == AllocatorBankType::DRAM>(bank, address, noc);
    }
};

namespace km::objects {

struct InCore {
    uint32_t noc_x = 0, noc_y = 0, addr = 0;

    template <bool local>
    KM_INLINE uint64_t km_address(UnicastEndpoint, uint8_t noc) const {
        return local ? addr : get_noc_addr(noc_x, noc_y, addr, noc);
    }
};

struct Anywhere {
    uint64_t noc_addr = 0;

    template <bool local>
    KM_INLINE uint64_t km_address(PrecomposedUnicastEndpoint, uint8_t) const {
        static_assert(!local, "a NoC address is the source of a read, or the target of a write");
        return noc_addr;
    }
};

struct InBank {
    uint32_t bank_id = 0, addr = 0;

    template <bool local, typename Bank>
    KM_INLINE uint64_t km_address(Bank bank, uint8_t noc) const {
        static_assert(!local, "a bank is the source of a read, or the target of a write");
        return bank.get_noc_addr_from_bank_id(bank_id, addr, noc);
    }
};

}  // namespace km::objects

template <>
struct noc_traits_t<UnicastEndpoint>
    : km::objects::RemoteTraits<UnicastEndpoint, km::objects::InCore> {};

template <>
struct noc_traits_t<PrecomposedUnicastEndpoint>
    : km::objects::RemoteTraits<PrecomposedUnicastEndpoint, km::objects::Anywhere> {};

template <AllocatorBankType type>
struct noc_traits_t<AllocatorBank<type>>
    : km::objects::RemoteTraits<AllocatorBank<type>, km::objects::InBank> {};

template <>
struct noc_traits_t<MulticastEndpoint> {
    struct dst_args_mcast_type {
        uint32_t noc_x_start = 0, noc_y_start = 0, noc_x_end = 0, noc_y_end = 0, addr = 0;
    };

    template <Noc::AddressType>
    static KM_INLINE uint64_t dst_addr_mcast(const MulticastEndpoint&, const Noc&,
                                             const dst_args_mcast_type& at) {
        return get_noc_multicast_addr(at.noc_x_start, at.noc_y_start, at.noc_x_end, at.noc_y_end,
                                      at.addr);
    }
};
