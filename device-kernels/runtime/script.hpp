// Reading an uploaded stream or graph. Nothing in it is trusted.
#pragma once

#include "komorebi/abi/km_script.h"
#include "komorebi/device/km_command.hpp"

namespace km::dispatch {

class Script {
public:
    explicit Script(uint32_t address) : address_(address) {}

    uint32_t address() const { return address_; }
    const volatile km_script_t* operator->() const { return at<km_script_t>(0); }

    /// Whether the header is one, and all that it counts lies within `bytes`.
    bool fits(uint32_t bytes) const {
        const volatile km_script_t& header = *at<km_script_t>(0);
        return bytes >= sizeof header &&
               (header.magic == KM_SCRIPT_STREAM || header.magic == KM_SCRIPT_GRAPH) &&
               (header.commands | header.operations | header.nodes | header.patches) <= 0xFFFF &&
               (header.block_bytes | header.edges) <= 0xFFFFFF && header.block_bytes % 16 == 0 &&
               scratch() + 8 * header.nodes <= bytes;
    }

    // An index must be below the header's count.
    const volatile km_command_t& command(uint32_t index) const {
        return at<km_command_t>(sizeof(km_script_t))[index];
    }
    const volatile km_operation_t& operation(uint32_t index) const {
        return at<km_operation_t>(operations())[index];
    }
    const volatile km_node_t& node(uint32_t index) const { return at<km_node_t>(nodes())[index]; }
    uint32_t edge(uint32_t index) const { return at<uint32_t>(edges())[index]; }
    uint32_t patch(uint32_t index) const { return at<uint32_t>(patches())[index]; }

    /// The L1 address of a byte of the blocks.
    uint32_t block(uint32_t offset) const { return address_ + blocks() + offset; }

    /// How many of a node's predecessors have yet to end in this round.
    volatile uint32_t& waits(uint32_t node) const { return at<uint32_t>(scratch())[2 * node]; }

    /// The nodes of this round, in the order in which they became ready.
    volatile uint32_t& ready(uint32_t place) const {
        return at<uint32_t>(scratch())[2 * place + 1];
    }

private:
    template <class T>
    volatile T* at(uint32_t offset) const {
        return reinterpret_cast<volatile T*>(target::l1(address_ + offset));
    }

    uint32_t blocks() const {
        return sizeof(km_script_t) + (*this)->commands * sizeof(km_command_t);
    }
    uint32_t operations() const { return blocks() + (*this)->block_bytes; }
    uint32_t nodes() const { return operations() + (*this)->operations * sizeof(km_operation_t); }
    uint32_t edges() const { return nodes() + (*this)->nodes * sizeof(km_node_t); }
    uint32_t patches() const { return edges() + (*this)->edges * sizeof(uint32_t); }
    uint32_t scratch() const { return patches() + (*this)->patches * sizeof(uint32_t); }

    uint32_t address_;
};

}  // namespace km::dispatch
