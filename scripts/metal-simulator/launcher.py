"""Serves a simulated Blackhole to the tt-metal process that started this one.

First it corrects two faults of wolfpine 2.2 and speeds it up, by replacing a few of its private
names.
"""

import importlib
import os
import signal
import sys
import threading
import time
import traceback
from typing import Any

Core = tuple[int, int]

# The offset of NOC_BRCST_EXCLUDE in a command buffer.
MULTICAST_EXCLUDE_REGISTER = 0x2C
# The bit of NOC_CTRL that makes a multicast include its sender.
LOOPBACK = 1 << 17
# The columns of DRAM and management, which a multicast may span but never reaches.
NOT_TENSIX = (0, 8, 9)


def multicast_like_a_card() -> None:
    """Skips the sender unless asked not to, and takes NoC 1's corners highest first."""
    noc: Any = importlib.import_module("framework.network.tt_noc")
    # tt-metal clears this register before each multicast. Excluded regions are not simulated.
    noc.NUI._BH_CMD_REG_TO_WH[MULTICAST_EXCLUDE_REGISTER] = None
    whole_rectangle = noc.rectangle_destinations
    transfer = noc.NUI.RequestInitiator.handle_multicast_write_transfer

    def multicast(request: Any, *flags: int, **named: int) -> None:
        skipped = None if request.ctrl & LOOPBACK else tuple(request.nui.id_pair)

        def receivers(*corners: int) -> list[Core]:
            cores = whole_rectangle(*corners)
            return [(x, y) for x, y in cores if (x, y) != skipped and x not in NOT_TENSIX]

        request.nui.broadcast_corners_descend = request.nui.noc_number == 1
        noc.rectangle_destinations = receivers
        transfer(request, *flags, **named)

    noc.NUI.RequestInitiator.handle_multicast_write_transfer = multicast


def unpack_like_a_card() -> None:
    """Moves on to the next 16 source rows only if the unpacker is set to, as the ISA says.

    wolfpine always moves on, which misplaces the second face of a short tile in a product.
    """
    module: Any = importlib.import_module("framework.pe.tensix.backends.unpacker")
    after_unpack = module.UnPackerUnit.flip_src_banks

    def flip_or_move_on(unit: Any, flips: bool, thread: int, out_format: Any = None) -> None:
        state = unit.backend.getThreadConfigValue(thread, "CFG_STATE_ID_StateID")
        setting = f"THCON_SEC{unit.unpacker_id}_REG2_Unpack_Src_Reg_Set_Upd"
        if flips or unit.getConfigValue(state, setting):
            after_unpack(unit, flips, thread, out_format)

    module.UnPackerUnit.flip_src_banks = flip_or_move_on


def skip_idle_work() -> None:
    """Halves the time of a run, which mostly goes to processors that only poll.

    The chip runs its 100 cycles after each of the host's reads, and none after a write. And a
    processor that wolfpine has proved to be polling unchanged memory looks again every 8 cycles.
    """
    device: Any = importlib.import_module("framework.bridge.device").Device
    device.write = device.write_without_pump
    processor: Any = importlib.import_module("framework.pe.rv.babyriscv").BabyRISCV
    tick = processor.clock_tick

    def tick_unless_idle(core: Any, cycle: int) -> None:
        if not core.spin_parked:
            tick(core, cycle)
        elif cycle % 8 == 0 or core._read_soft_reset() & core.soft_reset_mask:
            tick(core, cycle)
            core.next_wake_cycle(cycle)

    processor.clock_tick = tick_unless_idle


def end_with(host: int) -> None:
    """tt-metal detaches the simulator, which would otherwise outlive a killed host."""
    while os.getppid() == host:
        time.sleep(0.25)
    os._exit(1)


def end_host(host: int) -> None:
    """tt-metal would wait for a dead simulator for ever. Says why, where the user will see it."""
    report = traceback.format_exc()
    print(report, file=sys.stderr, flush=True)
    if os.getppid() != host:
        return
    try:
        with open(f"/proc/{host}/fd/2", "a", encoding="utf-8") as terminal:
            terminal.write(
                f"error: the simulator failed, so its host is ended too: {report.splitlines()[-1]}\n"
                f"note: the rest is in {os.environ['TT_METAL_SIMULATOR']}/simulator.log\n"
            )
    except OSError:
        pass  # The log has it.
    os.kill(host, signal.SIGTERM)


def main() -> int:
    host = os.getppid()
    threading.Thread(target=end_with, args=(host,), daemon=True).start()
    try:
        multicast_like_a_card()
        unpack_like_a_card()
        skip_idle_work()
        server = importlib.import_module("framework.sim.blackhole.__main__")
        return int(server.main([]))
    except (Exception, SystemExit):  # noqa: BLE001
        end_host(host)
        return 1


if __name__ == "__main__":
    sys.exit(main())
