// Which program each core is running, when programs share cores.
//
// Kernels may count across commands, as in semaphores that only rise. Such counts agree only among
// cores that were started together. So the grid is cut into ranges that were, and a command whose
// cores are not all in one such range of its program needs a switch, which starts them all afresh.
#pragma once

#include "workers.hpp"

namespace km::dispatch {

class Residents {
public:
    /// A launch starts each core in the first program that has it.
    Residents() {
        for (uint8_t& program : programs_) {
            program = kNone;
        }
        for (uint32_t program = Workers::programs(); program-- > 0;) {
            assign(program, Workers::range(program));
        }
    }

    /// How many cores have a program.
    uint32_t cores() const {
        uint32_t cores = 0;
        for (const uint8_t program : programs_) {
            cores += program != kNone;
        }
        return cores;
    }

    /// Whether these cores of the grid were started together in a program.
    bool run(uint32_t program, uint32_t cores) const {
        const uint32_t first = cores & 0xFFFF;
        return programs_[first] == program && first + (cores >> 16) <= end_of_range(first);
    }

    void assign(uint32_t program, uint32_t cores) {
        const uint32_t first = cores & 0xFFFF, end = first + (cores >> 16);
        for (uint32_t word = first / 32; word * 32 < end; word++) {
            const uint32_t from = word == first / 32 ? ~0u << first % 32 : ~0u;
            const uint32_t below = word == end / 32 ? ~(~0u << end % 32) : ~0u;
            starts_[word] &= ~(from & below);
        }
        for (uint32_t core = first; core < end; core++) {
            programs_[core] = program;
        }
        starts_[first / 32] |= 1u << first % 32;
        starts_[end / 32] |= 1u << end % 32;
    }

    /// Calls `visit(program, cores)` for each range that has a program.
    template <class Visit>
    void for_each(Visit visit) const {
        for (uint32_t first = 0, end; first < KM_MAX_CORES; first = end) {
            end = end_of_range(first);
            if (programs_[first] != kNone) {
                visit(programs_[first], make_group(first, end - first));
            }
        }
    }

private:
    static constexpr uint8_t kNone = 0xFF;

    uint32_t end_of_range(uint32_t core) const {
        for (core++; core < KM_MAX_CORES; core = (core | 31) + 1) {
            if (const uint32_t later = starts_[core / 32] >> core % 32; later != 0) {
                for (uint32_t bits = later; (bits & 1) == 0; bits >>= 1) {
                    core++;
                }
                return core;
            }
        }
        return KM_MAX_CORES;
    }

    uint8_t programs_[KM_MAX_CORES];
    uint32_t starts_[KM_MAX_CORES / 32 + 1] = {};  // a bit for each core at which a range starts
};

}  // namespace km::dispatch
