//! The Rust side of `komorebi/abi/km_abi.h`, whose comments explain these, and of the codes in
//! `km_wait.hpp`. A test holds every size, offset and value to the C++.

use bytemuck::{Pod, Zeroable};

/// Defines the constants and structs, and the C++ assertions that they agree.
macro_rules! abi {
    (
        $(const $constant:ident = $value:expr, $c_constant:literal;)*
        $(struct $name:ident as $c_name:literal { $($field:ident: $type:ty),* $(,)? })*
    ) => {
        $(pub(crate) const $constant: u32 = $value;)*
        $(
            #[repr(C)]
            #[derive(Clone, Copy, Debug, Pod, Zeroable)]
            pub(crate) struct $name { $(pub $field: $type),* }
        )*

        #[cfg(test)]
        fn assertions() -> Vec<String> {
            vec![
                $(format!("{} == {}", $c_constant, $constant),)*
                $(
                    format!("sizeof({}) == {}", $c_name, size_of::<$name>()),
                    $(format!(
                        "offsetof({}, {}) == {}",
                        $c_name,
                        stringify!($field),
                        std::mem::offset_of!($name, $field)
                    ),)*
                )*
            ]
        }
    };
}

abi! {
    const RING_SLOTS = 16, "KM_RING_SLOTS";
    const QUEUE_SLOTS = 64, "KM_QUEUE_SLOTS";
    const HOST_SLOTS = 256, "KM_HOST_SLOTS";
    const EVENT_SLOTS = 256, "KM_EVENT_SLOTS";
    const PORTS = 8, "KM_PORTS";
    const WATCHED_SLOTS = 128, "KM_WATCHED_SLOTS";
    const BROADCASTS = 2, "KM_BROADCASTS";
    const BROADCAST_RANKS = 16, "KM_BROADCAST_RANKS";
    const AFTER = 3, "KM_AFTER";
    const MOVER_ARGS = 19, "KM_MOVER_ARGS";
    const COMPUTE_ARGS = 4, "KM_COMPUTE_ARGS";

    const HANDLER_USER_MAX = 239, "KM_HANDLER_USER_MAX";
    const HANDLER_SWITCH = 240, "KM_HANDLER_SWITCH";
    const HANDLER_PING = 254, "KM_HANDLER_PING";
    const HANDLER_EXIT = 255, "KM_HANDLER_EXIT";
    const FLAG_EXCLUSIVE = 2, "KM_FLAG_EXCLUSIVE";
    const FLAG_RESULT = 4, "KM_FLAG_RESULT";
    const FLAG_QUEUE = 8, "KM_FLAG_QUEUE";
    const FLAG_BLOCK = 16, "KM_FLAG_BLOCK";
    const EVENT_DONE = 0, "KM_EVENT_DONE";
    const EVENT_TIMEOUT = 1, "KM_EVENT_TIMEOUT";
    const EVENT_PONG = 2, "KM_EVENT_PONG";

    const MAIL_COUNTER_BYTES = 384, "KM_MAIL_COUNTER_BYTES";
    const MAIL_RING = 64, "KM_MAIL_RING";
    const MAIL_PAGE = 32, "KM_MAIL_PAGE";

    const NOTE_SLOTS = 64, "KM_NOTE_SLOTS";
    const ENGINES = 8, "KM_ENGINES";
    const REGISTERS = 16, "KM_REGISTERS";
    const HANDLER_RUN = 251, "KM_HANDLER_RUN";
    const FLAG_CANCELLED = 128, "KM_FLAG_CANCELLED";
    const NOTE_PROGRESS = 0, "KM_NOTE_PROGRESS";
    const NOTE_END = 1, "KM_NOTE_END";
    const NOTE_CANCEL = 2, "KM_NOTE_CANCEL";
    const SCRIPT_STREAM = 0x3153_4D4B, "KM_SCRIPT_STREAM";
    const SCRIPT_GRAPH = 0x3147_4D4B, "KM_SCRIPT_GRAPH";
    const NO_REGISTER = 16, "KM_NO_REGISTER";
    const RANDOM_REGISTER = 15, "KM_RANDOM_REGISTER";
    const TASK_FIRST = 1 << 10, "KM_TASK_FIRST";
    const TASK_COUNT = 1 << 11, "KM_TASK_COUNT";
    const PATCH_BOOL = 1 << 20, "KM_PATCH_BOOL";
    const OP_SET = 0, "KM_OP_SET";
    const OP_ADD = 1, "KM_OP_ADD";
    const OP_SUB = 2, "KM_OP_SUB";
    const OP_MUL = 3, "KM_OP_MUL";
    const OP_AND = 4, "KM_OP_AND";
    const OP_SHR = 5, "KM_OP_SHR";
    const OP_MOD = 6, "KM_OP_MOD";
    const OP_LT = 7, "KM_OP_LT";
    const OP_GE = 8, "KM_OP_GE";
    const OP_RAND = 9, "KM_OP_RAND";
    const OP_JMP = 10, "KM_OP_JMP";
    const OP_JLT = 11, "KM_OP_JLT";
    const OP_JEQ = 12, "KM_OP_JEQ";
    const OP_JNZ = 13, "KM_OP_JNZ";
    const OP_SUBMIT = 14, "KM_OP_SUBMIT";
    const OP_WAIT = 15, "KM_OP_WAIT";
    const OP_HALT = 16, "KM_OP_HALT";
    const OP_RESULT = 17, "KM_OP_RESULT";
    const OP_EVENT = 18, "KM_OP_EVENT";
    const OP_TIME = 19, "KM_OP_TIME";
    const OP_REGISTER = 0x80, "KM_OP_REGISTER";
    const REASON_NONE = 0, "KM_REASON_NONE";
    const REASON_STEPS = 6, "KM_REASON_STEPS";
    const REASON_MODULO = 7, "KM_REASON_MODULO";
    const REASON_DEADLINE = 8, "KM_REASON_DEADLINE";
    const REASON_CANCELLED = 10, "KM_REASON_CANCELLED";
    const REASON_GROUP = 11, "KM_REASON_GROUP";
    const REASON_ROUNDS = 14, "KM_REASON_ROUNDS";

    const CLUSTERS = 3, "KM_CLUSTERS";
    const CLUSTER_CORES = 4, "KM_CLUSTER_CORES";
    const OWNER_THREAD = 16, "KM_OWNER_THREAD";
    const NOTE_THREAD = 3, "KM_NOTE_THREAD";
    const THREAD_SLOTS = 16, "KM_THREAD_SLOTS";
    const THREAD_WORDS = 64, "KM_THREAD_WORDS";
    const THREAD_RESULT_WORDS = 48, "KM_THREAD_RESULT_WORDS";
    const THREAD_REGIONS = 16, "KM_THREAD_REGIONS";
    const THREAD_PORTS = 256, "KM_THREAD_PORTS";
    const THREAD_BYTES = 16384, "KM_THREAD_BYTES";
    const THREAD_FINE = 0, "KM_THREAD_FINE";
    const THREAD_LATE = 3, "KM_THREAD_LATE";
    const THREAD_PARALLEL = 5, "KM_THREAD_PARALLEL";
    const THREAD_RESULT = 6, "KM_THREAD_RESULT";
    const THREAD_UNSERVED = 7, "KM_THREAD_UNSERVED";
    const WHERE_X280_SEND = 36, "km::kWhereX280Send";
    const WHERE_X280_ANSWER = 37, "km::kWhereX280Answer";
    const WHERE_X280_TOLD = 38, "km::kWhereX280Told";
    const CAUSE_UNSERVED = 50, "km::kCauseUnserved";

    const GAVE_NONE = 0, "km::kGaveNone";
    const GAVE_STOP = 1, "km::kGaveStop";
    const GAVE_LIMIT = 2, "km::kGaveLimit";
    const GAVE_BAD_ITEM = 3, "km::kGaveBadItem";
    const GAVE_BAD_BROADCAST = 4, "km::kGaveBadBroadcast";

    const WHERE_KERNELS_START = 1, "km::kWhereKernelsStart";
    const WHERE_HAND_OVER = 2, "km::kWhereHandOver";
    const WHERE_NEXT = 3, "km::kWhereNext";
    const WHERE_STALL = 4, "km::kWhereStall";
    const WHERE_REPORT = 5, "km::kWhereReport";
    const WHERE_WRITER_IDLE = 6, "km::kWhereWriterIdle";
    const WHERE_DATA = 7, "km::kWhereData";
    const WHERE_COMPUTE_IDLE = 8, "km::kWhereComputeIdle";
    const WHERE_COMPUTE_INPUT = 9, "km::kWhereComputeInput";
    const WHERE_COMPUTE_OUTPUT = 10, "km::kWhereComputeOutput";
    const WHERE_OTHER_KERNELS = 11, "km::kWhereOtherKernels";
    const WHERE_BROADCAST_BEGIN = 12, "km::kWhereBroadcastBegin";
    const WHERE_BROADCAST_DONE = 13, "km::kWhereBroadcastDone";
    const WHERE_BROADCAST_VALID = 14, "km::kWhereBroadcastValid";
    const WHERE_BROADCAST_FREE = 15, "km::kWhereBroadcastFree";
    const WHERE_PORT = 17, "km::kWherePort";
    const WHERE_EMIT = 18, "km::kWhereEmit";
    const WHERE_ROUTE = 19, "km::kWhereRoute";
    const WHERE_ARGUMENTS = 20, "km::kWhereArguments";
    const WHERE_PACKET = 27, "km::kWherePacket";
    const WHERE_OUTBOX = 29, "km::kWhereOutbox";

    const CAUSE_WRAPS = 1, "km::kCauseWraps";
    const CAUSE_FEW_SLOTS = 2, "km::kCauseFewSlots";
    const CAUSE_NO_PORT = 3, "km::kCauseNoPort";
    const CAUSE_NO_CORE = 4, "km::kCauseNoCore";
    const CAUSE_SLOT_SMALL = 5, "km::kCauseSlotSmall";
    const CAUSE_ARRIVAL_SIZE = 6, "km::kCauseArrivalSize";
    const CAUSE_NO_FORM = 7, "km::kCauseNoForm";
    const CAUSE_NO_ARGUMENTS = 8, "km::kCauseNoArguments";
    const CAUSE_OFF_GROUP = 9, "km::kCauseOffGroup";
    const CAUSE_INDEX = 10, "km::kCauseIndex";

    const CAUSE_OWN = 20, "km::kCauseOwn";
    const CAUSE_OVERLAP = 21, "km::kCauseOverlap";
    const CAUSE_OVERWRITTEN = 22, "km::kCauseOverwritten";
    const CAUSE_BROADCAST_WORDS = 23, "km::kCauseBroadcastWords";
    const CAUSE_BROADCAST_GROUP = 24, "km::kCauseBroadcastGroup";
    const CAUSE_BROADCAST_BUFFER = 25, "km::kCauseBroadcastBuffer";
    const CAUSE_BROADCAST_ROLE = 26, "km::kCauseBroadcastRole";
    const CAUSE_BROADCAST_ORDER = 27, "km::kCauseBroadcastOrder";
    const CAUSE_NOT_POPPED = 28, "km::kCauseNotPopped";
    const CAUSE_NO_BROADCAST_END = 29, "km::kCauseNoBroadcastEnd";
    const CAUSE_PATTERN = 30, "km::kCausePattern";
    const CAUSE_WALK = 31, "km::kCauseWalk";
    const CAUSE_HALF_SIZE = 32, "km::kCauseHalfSize";
    const CAUSE_HALF_ROLE = 33, "km::kCauseHalfRole";
    const CAUSE_PAGE_SMALL = 34, "km::kCausePageSmall";
    const CAUSE_NO_RANK = 35, "km::kCauseNoRank";
    const CAUSE_NOT_DYNAMIC = 36, "km::kCauseNotDynamic";
    const CAUSE_RUN_GROUP = 37, "km::kCauseRunGroup";
    const CAUSE_PACKET_HELD = 38, "km::kCausePacketHeld";
    const CAUSE_LEFT_EARLY = 39, "km::kCauseLeftEarly";
    const CAUSE_QUEUE_FULL = 40, "km::kCauseQueueFull";
    const CAUSE_OUTSIDE_RUN = 41, "km::kCauseOutsideRun";
    const CAUSE_NO_QUOTA = 42, "km::kCauseNoQuota";

    struct Command as "km_command_t" {
        sequence: u32, hdr: u32, group: u32, a0: u32,
        land1: u32, a1: u32, a2: u32, a3: u32,
        land2: u32, a4: u32, a5: u32, a6: u32,
        land3: u32, a7: u32, a8: u32, a9: u32,
    }
    struct Request as "km_request_t" { command: Command, req: u32, after: [u32; AFTER as usize] }
    struct Origin as "km_origin_t" { req: u32, tag: u32 }
    struct Event as "km_event_t" {
        req: u32, kind: u32, sequence: u32, group: u32,
        result: u32, cycles_low: u32, cycles_high: u32, slot: u32,
    }
    struct Note as "km_note_t" {
        req: u32, kind: u32, value: u32,
        reason: u32, node: u32, operation: u32, rounds: u32, commands: u32,
        registers: [u32; REGISTERS as usize],
    }
    struct Script as "km_script_t" {
        magic: u32, commands: u32, block_bytes: u32, operations: u32, nodes: u32, edges: u32,
        patches: u32,
        max_steps: u32, max_rounds: u32, again: u32, report: u32, inputs: u32,
        deadline_low: u32, deadline_high: u32,
        part: u32, parts: u32, jump: u32, first_node: u32, unused: [u32; 2],
        registers: [u32; REGISTERS as usize],
    }
    struct Operation as "km_operation_t" { code: u32, operand: u32 }
    struct Node as "km_node_t" {
        command: u32, first_operation: u32, operations: u32, first_edge: u32, edges: u32,
        predecessors: u32, skip: u32, result: u32,
    }
    struct Engine as "km_engine_t" { words: [[u32; 4]; 10] }
    struct Chunk as "km_chunk_t" { value: u32, unused: [u32; 3] }
    struct Args as "km_args_t" {
        control: u32, me: u32, wait_limit: u32, shared: u32, mailbox: u32, dispatcher: u32,
        depth: u32, base: u32, cores: u32, columns: u32, noc_x: [u32; 4], noc_y: [u32; 4],
        program: u32,
    }
    struct Status as "km_status_t" {
        gave: u32, wait: u32, cause: u32, a: u32, b: u32, c: u32, sequence: u32, started: u32,
    }
    struct Slots as "km_slots_t" {
        marks: [u32; WATCHED_SLOTS as usize / 4],
        taken: [u32; WATCHED_SLOTS as usize / 4],
        held: [u32; WATCHED_SLOTS as usize / 32],
        holder: u32, unused: [u32; 3],
    }
    struct Broadcast as "km_broadcast_t" {
        valid: Chunk,
        credits: [u32; BROADCAST_RANKS as usize],
        spent: [u32; BROADCAST_RANKS as usize],
        padded_by: u32, cb: u32, unused: [u32; 2],
    }
    struct Message as "km_message_t" { sequence: u32, words: [u32; 3] }
    struct X280Port as "km_x280_port_t" {
        noc: u32, ask_address: u32, tell_address: u32, unused: u32,
        ask: Message, tell: Message, answer: Message, told: Message,
    }
    struct Doorbell as "km_doorbell_t" { sent: u32, noc: u32, answers: u32, unused: u32 }
    struct Region as "km_region_t" { address: u32, bytes: u32 }
    struct ThreadEnd as "km_thread_end_t" {
        marker: u32, error: u32, code: u32, count: u32, cycles_low: u32, cycles_high: u32,
        unused: [u32; 2], words: [u32; THREAD_RESULT_WORDS as usize],
    }
    struct Thread as "km_thread_t" {
        go: Chunk,
        stop: Chunk,
        end: ThreadEnd,
        asks: [Message; THREAD_PORTS as usize],
        tells: [Message; THREAD_PORTS as usize],
        cluster: u32, core: u32, clusters: u32, deadline_low: u32, deadline_high: u32,
        args: Args,
        word_count: u32,
        words: [u32; THREAD_WORDS as usize],
        noc: [[u32; CLUSTER_CORES as usize]; CLUSTERS as usize],
        regions: [[Region; THREAD_REGIONS as usize]; CLUSTERS as usize],
        owners: [u32; THREAD_PORTS as usize],
    }
    struct Exchange as "km_exchange_t" {
        ports: [Chunk; PORTS as usize],
        slots: [Slots; PORTS as usize],
        broadcasts: [Broadcast; BROADCASTS as usize],
        port_taken: [u32; PORTS as usize],
        port_user: u32, last_port_user: u32, overlapped: u32,
        routed: u32, compute_pops: u32, unused: [u32; 3],
        move_fills: [u32; 2], move_drains: [u32; 2],
    }
    struct Control as "km_control_t" {
        ring: [Command; RING_SLOTS as usize],
        stop: Chunk,
        exchange: Exchange,
        x280: X280Port,
        result: Chunk,
        seen: [u32; RING_SLOTS as usize],
        block_bytes: u32, program: u32, switching: u32, unused: u32,
        status: [Status; 3],
        offered: u32, offered_slot: u32, compute_took: u32, writer_took: u32,
        reader_done: u32, compute_done: u32, reported: u32, declined: u32,
    }
    struct Mailbox as "km_mailbox_t" {
        requests_sent: u32, notes_taken: u32, abort: u32, cancel: u32,
        events_posted: u32, progress: u32, notes_posted: u32, unused: u32,
        ready: Chunk,
        alarm: Chunk,
        reports: [Chunk; RING_SLOTS as usize],
        results: [Chunk; RING_SLOTS as usize],
        thread_doorbells: [Doorbell; CLUSTERS as usize],
        thread_commands: [[Command; THREAD_SLOTS as usize]; CLUSTERS as usize],
        thread_answer: Message,
        one: Chunk,
        zeros: Exchange,
        sent: [Command; RING_SLOTS as usize],
        origins: [Origin; RING_SLOTS as usize],
        held: [Command; RING_SLOTS as usize],
        queued: [Request; QUEUE_SLOTS as usize],
        engines: [Engine; ENGINES as usize],
        requests: [Request; HOST_SLOTS as usize],
        events: [Event; EVENT_SLOTS as usize],
        notes: [Note; NOTE_SLOTS as usize],
    }
}

/// Arguments in a command.
pub(crate) const COMMAND_ARGS: usize = 10;

impl Request {
    /// A request with no name that waits for nothing. `hdr` is as in `km_command_t`.
    pub fn new(hdr: u32, group: u32, args: [u32; COMMAND_ARGS]) -> Self {
        let [a0, a1, a2, a3, a4, a5, a6, a7, a8, a9] = args;
        let command =
            Command { hdr, group, a0, a1, a2, a3, a4, a5, a6, a7, a8, a9, ..Command::zeroed() };
        Self { command, ..Self::zeroed() }
    }
}

impl Command {
    pub fn args(&self) -> [u32; COMMAND_ARGS] {
        let Self { a0, a1, a2, a3, a4, a5, a6, a7, a8, a9, .. } = *self;
        [a0, a1, a2, a3, a4, a5, a6, a7, a8, a9]
    }
}

/// `km::make_group`.
pub(crate) fn group(cores: &std::ops::Range<u32>) -> u32 {
    cores.start | (cores.end - cores.start) << 16
}

/// The cores of a group word.
pub(crate) fn cores(group: u32) -> std::ops::Range<u32> {
    group & 0xFFFF..(group & 0xFFFF) + (group >> 16)
}

#[cfg(test)]
mod tests {
    use crate::{Error, Kernel, Kernels, Program, Session};

    fn check(assertions: &[String]) -> Result<(), Error> {
        let asserts: String =
            assertions.iter().map(|fact| format!("static_assert({fact});\n")).collect();
        let source = format!(
            "#include \"komorebi/abi/km_script.h\"\n#include \"komorebi/abi/km_thread.h\"\n\
             #include \"komorebi/device/km_worker.hpp\"\n{asserts}void kernel_main() {{}}"
        );
        let kernels = Kernels::new().source(Kernel::Reader, source);
        Session::open()?.compile(&Program::builder("abi").kernels(kernels).build()?)
    }

    #[test]
    fn cpp_and_rust_agree_on_every_size_offset_and_value() {
        check(&super::assertions()).unwrap();
        assert!(matches!(
            check(&["sizeof(km_command_t) == 60".into()]),
            Err(Error::Compile { .. })
        ));
    }
}
