// The dispatcher's view of the worker cores: which program has which, and writing to them.
#pragma once

#include "komorebi/device/km_grid.hpp"

namespace km::dispatch {

/// The dispatcher's own arguments, after the start-up words.
enum : uint32_t {
    kArgDeadlineLow = KM_MOVER_ARGS,  // cycles; 0 is none
    kArgDeadlineHigh,
    kArgBlockBytes,
    kArgPrograms,
    kArgRanges,  // a make_group() word for each program
};

inline uint32_t program_of(const km_command_t& command) { return command.hdr >> 24; }

class Workers {
public:
    Workers() : args_(read_args()) {}

    const km_args_t& args() const { return args_; }
    static uint32_t block_bytes() { return get_arg_val<uint32_t>(kArgBlockBytes); }
    static uint32_t programs() { return get_arg_val<uint32_t>(kArgPrograms); }

    /// A program's cores, as a group over the whole grid.
    static uint32_t range(uint32_t program) { return get_arg_val<uint32_t>(kArgRanges + program); }

    /// A command's cores, as a group over the whole grid.
    static uint32_t cores_of(const km_command_t& command) {
        return command.group + (range(program_of(command)) & 0xFFFF);
    }

    /// Starts to copy from `source` to `offset` in the control block of each core of a group.
    void write(uint32_t group, uint32_t source, uint32_t offset, uint32_t bytes) const {
        write_l1(group, source, args_.control + offset, bytes);
    }

    /// The same, to any address. A run of core numbers is at most three rectangles, and nobody
    /// outside it is disturbed.
    void write_l1(uint32_t group, uint32_t source, uint32_t address, uint32_t bytes) const {
        uint32_t core = group & 0xFFFF;
        for (uint32_t left = group >> 16; left > 0;) {
            const uint32_t column = core % args_.columns;
            const uint32_t row = core / args_.columns;
            const uint32_t to_edge = args_.columns - column;
            const uint32_t width = left < to_edge ? left : to_edge;
            const uint32_t height = width == args_.columns ? left / width : 1;
            if (width * height == 1) {
                noc_async_write(source, core_noc(args_, core, address), bytes);
            } else {
                const uint64_t rectangle = get_noc_multicast_addr(
                    column_x(args_, column), row_y(args_, row), column_x(args_, column + width - 1),
                    row_y(args_, row + height - 1), address);
                noc_async_write_multicast(source, rectangle, bytes, width * height);
            }
            core += width * height;
            left -= width * height;
        }
    }

private:
    km_args_t args_;
};

}  // namespace km::dispatch
