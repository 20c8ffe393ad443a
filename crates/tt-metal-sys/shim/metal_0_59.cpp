// The C interface over tt-metal 0.59's single-device API.
#include "tt_metal_shim.h"

#include <atomic>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>
#include <tt-metalium/allocator.hpp>
#include <tt-metalium/device.hpp>
#include <tt-metalium/host_api.hpp>
#include <tt-metalium/tt_metal.hpp>

namespace metal = tt::tt_metal;

struct ttm_device {
    metal::IDevice* inner;
};

struct ttm_program {
    metal::Program inner;
};

namespace {

thread_local std::string last_error;

// tt-metal takes the dispatch mode only from the environment, which is safe to change only before
// threads exist. Fast dispatch would queue the host's reads and writes behind persistent kernels.
[[gnu::constructor]] void choose_slow_dispatch() { setenv("TT_METAL_SLOW_DISPATCH_MODE", "1", 0); }

ttm_status fail(ttm_status status, const char* message) noexcept {
    try {
        last_error = message;
        last_error.resize(std::min(last_error.size(), last_error.find("\nbacktrace:\n --- ")));
    } catch (...) {
        last_error.clear();
    }
    return status;
}

template <class Call>
ttm_status guarded(Call call) noexcept {
    try {
        call();
        return TTM_OK;
    } catch (const std::exception& error) {
        return fail(TTM_FAILED, error.what());
    } catch (...) {
        return fail(TTM_FAILED, "tt-metal threw something that is not a std::exception");
    }
}

void require(bool succeeded) {
    if (!succeeded) throw std::runtime_error("tt-metal reported a failed transfer");
}

// Without either, tt-metal crashes instead of throwing.
bool has_card_or_simulator() noexcept {
    std::error_code error;
    if (const char* simulator = std::getenv("TT_METAL_SIMULATOR")) {
        return std::filesystem::exists(std::filesystem::path(simulator) / "run.sh", error);
    }
    return !std::filesystem::is_empty("/dev/tenstorrent", error) && !error;
}

// By default tt-metal logs each step to standard output, which belongs to the program.
void quieten_log() {
    if (std::getenv("TT_METAL_LOGGER_LEVEL") || std::getenv("TT_METAL_LOGGER_FILE")) return;
    spdlog::set_level(spdlog::level::off);
}

CoreCoord logical(ttm_core core) { return {core.x, core.y}; }

CoreRangeSet core_set(const ttm_core* cores, size_t count) {
    std::set<CoreRange> each;
    for (size_t i = 0; i < count; ++i) each.emplace(logical(cores[i]));
    return CoreRangeSet(each).merge_ranges();
}

std::vector<uint32_t> copied(const void* from, size_t words) {
    std::vector<uint32_t> copy(words);
    if (words != 0) std::memcpy(copy.data(), from, 4 * words);
    return copy;
}

void copy_out(const std::vector<uint32_t>& from, void* to, size_t words) {
    require(from.size() >= words);
    std::memcpy(to, from.data(), 4 * words);
}

struct DramPlace {
    int channel;
    uint32_t address;
};

DramPlace place(const ttm_device* device, uint32_t bank, uint32_t address) {
    const auto& banks = *device->inner->allocator();
    return {static_cast<int>(banks.get_dram_channel_from_bank_id(bank)),
            address + banks.get_bank_offset(metal::BufferType::DRAM, bank)};
}

template <class Config>
Config with_common(Config config, const ttm_kernel& kernel) {
    using Level = metal::KernelBuildOptLevel;
    const std::array levels{config.opt_level, Level::O0, Level::O1,    Level::O2,
                            Level::O3,        Level::Os, Level::Ofast, Level::Oz};
    config.opt_level = levels.at(kernel.optimization);
    config.compile_args = copied(kernel.compile_args, kernel.compile_arg_count);
    return config;
}

metal::DataMovementConfig mover_config(const ttm_kernel& kernel) {
    metal::DataMovementConfig config;
    const bool first = kernel.processor == TTM_MOVER_0;
    using Processor = metal::DataMovementProcessor;
    config.processor = first ? Processor::RISCV_0 : Processor::RISCV_1;
    config.noc = first ? metal::NOC::NOC_0 : metal::NOC::NOC_1;
    return with_common(config, kernel);
}

metal::ComputeConfig compute_config(const ttm_kernel& kernel) {
    constexpr std::array fidelities{MathFidelity::LoFi, MathFidelity::HiFi2, MathFidelity::HiFi3,
                                    MathFidelity::HiFi4};
    metal::ComputeConfig config;
    config.math_fidelity = fidelities.at(kernel.fidelity - 1);
    config.fp32_dest_acc_en = kernel.fp32_dest_acc;
    config.dst_full_sync_en = kernel.dst_full_sync;
    config.math_approx_mode = kernel.math_approx;
    config.bfp8_pack_precise = kernel.bfp8_pack_precise;
    for (uint32_t i = 0; kernel.unpack_to_dest != 0 && i < NUM_CIRCULAR_BUFFERS; ++i) {
        config.unpack_to_dest_mode.push_back(kernel.unpack_to_dest >> i & 1
                                                 ? UnpackToDestMode::UnpackToDestFp32
                                                 : UnpackToDestMode::Default);
    }
    return with_common(config, kernel);
}

}  // namespace

const char* ttm_version() { return TTM_VERSION; }

const char* ttm_last_error() { return last_error.c_str(); }

ttm_status ttm_device_open(ttm_device** device, ttm_device_info* info) {
    if (!has_card_or_simulator()) {
        return fail(TTM_NO_DEVICE, std::getenv("TT_METAL_SIMULATOR")
                                       ? "the folder in TT_METAL_SIMULATOR holds no run.sh"
                                       : "/dev/tenstorrent has no card");
    }
    return guarded([&] {
        quieten_log();
        auto opened = std::make_unique<ttm_device>(metal::CreateDevice(0));
        const auto& inner = *opened->inner;
        const auto& memory = *inner.allocator();
        const CoreCoord grid = inner.compute_with_storage_grid_size();
        *info = {
            .blackhole = inner.arch() == tt::ARCH::BLACKHOLE,
            .columns = static_cast<uint32_t>(grid.x),
            .rows = static_cast<uint32_t>(grid.y),
            .l1_start =
                static_cast<uint32_t>(memory.get_base_allocator_addr(metal::HalMemType::L1)),
            .l1_end = inner.l1_size_per_core(),
            .dram_banks = memory.get_num_banks(metal::BufferType::DRAM),
            .dram_start = memory.get_base_allocator_addr(metal::HalMemType::DRAM),
            .dram_end = inner.dram_size_per_channel(),
        };
        *device = opened.release();
    });
}

ttm_status ttm_device_close(ttm_device* device) {
    const std::unique_ptr<ttm_device> owned(device);
    return guarded([&] { metal::CloseDevice(owned->inner); });
}

ttm_status ttm_noc_coordinates(ttm_device* device, ttm_core core, ttm_core* noc) {
    return guarded([&] {
        const CoreCoord found = device->inner->worker_core_from_logical_core(logical(core));
        *noc = {static_cast<uint32_t>(found.x), static_cast<uint32_t>(found.y)};
    });
}

ttm_status ttm_l1_write(ttm_device* device, ttm_core core, uint32_t address, const void* from,
                        size_t words) {
    return guarded([&] {
        auto data = copied(from, words);
        require(metal::detail::WriteToDeviceL1(device->inner, logical(core), address, data));
        // A card's memory is mapped write-combining: without a fence a later write could overtake.
        std::atomic_thread_fence(std::memory_order_seq_cst);
    });
}

ttm_status ttm_l1_read(ttm_device* device, ttm_core core, uint32_t address, void* to,
                       size_t words) {
    return guarded([&] {
        std::vector<uint32_t> data;
        require(metal::detail::ReadFromDeviceL1(device->inner, logical(core), address, 4 * words,
                                                data));
        copy_out(data, to, words);
    });
}

ttm_status ttm_dram_write(ttm_device* device, uint32_t bank, uint32_t address, const void* from,
                          size_t words) {
    return guarded([&] {
        if (words == 0) return;
        auto data = copied(from, words);
        const auto [channel, at] = place(device, bank, address);
        require(metal::detail::WriteToDeviceDRAMChannel(device->inner, channel, at, data));
        // Writes are posted. Reading the last word back is the only barrier that 0.59 exports.
        require(metal::detail::ReadFromDeviceDRAMChannel(device->inner, channel,
                                                         at + 4 * (words - 1), 4, data));
    });
}

ttm_status ttm_dram_read(ttm_device* device, uint32_t bank, uint32_t address, void* to,
                         size_t words) {
    return guarded([&] {
        std::vector<uint32_t> data;
        const auto [channel, at] = place(device, bank, address);
        require(
            metal::detail::ReadFromDeviceDRAMChannel(device->inner, channel, at, 4 * words, data));
        copy_out(data, to, words);
    });
}

// tt-metal's own WaitProgramDone has no time limit, so read the word that it polls. Its top byte is
// the firmware's signal, and RUN_MSG_DONE is 0.
ttm_status ttm_core_is_idle(ttm_device* device, ttm_core core, bool* idle) {
    return guarded([&] {
        const CoreCoord noc = device->inner->worker_core_from_logical_core(logical(core));
        const auto address = device->inner->get_dev_addr(noc, metal::HalL1MemAddrType::GO_MSG);
        std::vector<uint32_t> message;
        require(metal::detail::ReadFromDeviceL1(device->inner, logical(core), address, 4, message));
        *idle = message.at(0) >> 24 == 0;
    });
}

ttm_status ttm_program_create(ttm_program** program) {
    return guarded([&] { *program = new ttm_program{metal::CreateProgram()}; });
}

void ttm_program_destroy(ttm_program* program) { delete program; }

ttm_status ttm_program_add_kernel(ttm_program* program, const ttm_core* cores, size_t count,
                                  const ttm_kernel* kernel, uint32_t* number) {
    return guarded([&] {
        const CoreRangeSet set = core_set(cores, count);
        *number =
            kernel->processor == TTM_COMPUTE
                ? metal::CreateKernel(program->inner, kernel->path, set, compute_config(*kernel))
                : metal::CreateKernel(program->inner, kernel->path, set, mover_config(*kernel));
    });
}

ttm_status ttm_program_add_buffer(ttm_program* program, const ttm_core* cores, size_t count,
                                  const ttm_buffer* buffer) {
    return guarded([&] {
        const auto index = static_cast<uint8_t>(buffer->index);
        metal::CircularBufferConfig config(buffer->pages * buffer->page_bytes,
                                           {{index, static_cast<tt::DataFormat>(buffer->format)}});
        config.set_page_size(index, buffer->page_bytes);
        if (buffer->tile_rows != 32)
            config.set_tile_dims(index, metal::Tile({buffer->tile_rows, 32}));
        metal::CreateCircularBuffer(program->inner, core_set(cores, count), config);
    });
}

ttm_status ttm_program_add_semaphore(ttm_program* program, const ttm_core* cores, size_t count,
                                     uint32_t value, uint32_t* id) {
    return guarded(
        [&] { *id = metal::CreateSemaphore(program->inner, core_set(cores, count), value); });
}

ttm_status ttm_program_set_args(ttm_program* program, uint32_t kernel, ttm_core core,
                                const uint32_t* args, size_t count) {
    return guarded(
        [&] { metal::SetRuntimeArgs(program->inner, kernel, logical(core), copied(args, count)); });
}

ttm_status ttm_program_compile(ttm_device* device, ttm_program* program) {
    return guarded([&] {
        try {
            metal::detail::CompileProgram(device->inner, program->inner);
        } catch (...) {
            // tt-metal throws at the first failure while its other threads still use the program.
            new metal::Program(std::exchange(program->inner, metal::CreateProgram()));
            throw;
        }
        program->inner.finalize_offsets(device->inner);
    });
}

ttm_status ttm_program_launch(ttm_device* device, ttm_program* program) {
    return guarded([&] { metal::detail::LaunchProgram(device->inner, program->inner, false); });
}
