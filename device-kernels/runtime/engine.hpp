// One running stream, graph or sequence. `src/engines/feed.rs` runs the first two on the host.
//
// An engine never waits: a step does one thing or nothing. However it ends, it first waits
// for the commands that it has issued.
#pragma once

#include "issuer.hpp"
#include "script.hpp"

namespace km::dispatch {

/// It lives in the mailbox, and has no constructor: start() sets all of it.
class Engine {
public:
    void start(const km_request_t& request, uint32_t owner) {
        const km_command_t& command = request.command;
        *this = Engine{};
        req_ = request.req, owner_ = owner, address_ = command.land1, started_ = target::now();
        bytes_ = command.land2, parts_address_ = command.land3;
        if (!open_part(0)) {
            return;
        }
        graph_ = script()->magic == KM_SCRIPT_GRAPH;
        const uint32_t args[] = {command.a0, command.a1, command.a2, command.a3, command.a4,
                                 command.a5, command.a6, command.a7, command.a8, command.a9};
        for (uint32_t index = 0, next = 0; index < KM_REGISTERS; index++) {
            const bool input = (script()->inputs >> index & 1) && next < 10;
            registers_[index] = input ? args[next++] : script()->registers[index];
        }
        if (flags(command) & KM_FLAG_CANCELLED) {
            cancel();
        } else if (graph_) {
            begin_round();
        }
    }

    uint32_t req() const { return req_; }
    uint32_t address() const { return address_; }

    void cancel() {
        if (!ending_) {
            fail(KM_REASON_CANCELLED);
        }
    }

    /// One of its commands has ended.
    void retire(uint32_t label, uint32_t result) {
        pending_--;
        if (!graph_) {
            if (result_due_ && label == awaited_) {
                result_ = result, result_due_ = false;
            }
        } else if (!ending_) {
            const uint32_t node = label - first_node_;
            if (const uint32_t to = script().node(node).result; to < KM_REGISTERS) {
                registers_[to] = result;
            }
            end_node(node);
        }
    }

    /// Does the next thing. False: it must wait, or has ended.
    bool step(const Issuer& issuer, Mailbox& mailbox) {
        if (ending_) {
            return false;
        }
        const uint64_t deadline = script()->deadline_low | uint64_t{script()->deadline_high} << 32;
        if (deadline != 0 && target::now() - started_ >= deadline) {
            return fail(KM_REASON_DEADLINE);
        }
        target::charge(cost::kEngineStep);
        if (graph_) {
            return step_graph(issuer, mailbox);
        }
        if (pc_ < script()->operations) {
            return execute(0, script()->operations, issuer, mailbox);
        }
        return ending_ = true;
    }

    /// Tells the host how it ended, if it has. True: it is free for another start.
    bool report(Mailbox& mailbox) const {
        if (!ending_ || pending_ != 0 || !mailbox.has_room_for_note()) {
            return false;
        }
        volatile km_note_t& note = mailbox.next_note();
        note.reason = reason_, note.node = node_, note.operation = pc_;
        note.rounds = rounds_, note.commands = issued_;
        for (uint32_t index = 0; index < KM_REGISTERS; index++) {
            note.registers[index] = registers_[index];
        }
        mailbox.post_note(req_, KM_NOTE_END, value_);
        const uint64_t cycles = target::now() - started_;
        mailbox.post({req_, KM_EVENT_DONE, 0, 0, value_, static_cast<uint32_t>(cycles),
                      static_cast<uint32_t>(cycles >> 32), 0});
        return true;
    }

private:
    Script script() const { return Script(address_); }

    /// Ends with this error. Returns true, since that counts as a step.
    bool fail(uint32_t reason) {
        reason_ = reason;
        return ending_ = true;
    }

    /// Checks the upload. Of a sequence it first fetches a graph, unless the window has that one.
    bool open_part(uint32_t part) {
        if (parts_address_ != 0 && script()->part != part) {
            const uint32_t address = parts_address_ + part / NUM_DRAM_BANKS * bytes_;
            noc_async_read(get_noc_addr_from_bank_id<true>(part % NUM_DRAM_BANKS, address),
                           address_, bytes_);
            noc_async_read_barrier();
            target::fence();
        }
        if (!script().fits(bytes_)) {
            return !fail(KM_REASON_HEADER);
        }
        first_node_ = parts_address_ != 0 ? script()->first_node : 0;
        return true;
    }

    void begin_round() {
        taken_ = ready_ = 0;
        for (uint32_t node = 0; node < script()->nodes; node++) {
            const uint32_t waits = script().node(node).predecessors;
            script().waits(node) = waits;
            if (waits == 0) {
                script().ready(ready_++) = node;
            }
        }
    }

    void end_node(uint32_t node) {
        const uint32_t first = script().node(node).first_edge, edges = script().node(node).edges;
        if (first > script()->edges || edges > script()->edges - first) {
            fail(KM_REASON_EDGES);
            return;
        }
        for (uint32_t edge = first; edge < first + edges; edge++) {
            const uint32_t next = script().edge(edge);
            const uint32_t waits = next < script()->nodes ? script().waits(next) : 0;
            if (waits == 0) {
                fail(KM_REASON_EDGES);
                return;
            }
            script().waits(next) = waits - 1;
            if (waits == 1) {
                script().ready(ready_++) = next;
            }
        }
    }

    bool step_graph(const Issuer& issuer, Mailbox& mailbox) {
        if (taken_ == ready_) {
            return pending_ == 0 && end_round(mailbox);
        }
        node_ = script().ready(taken_);
        const volatile km_node_t& node = script().node(node_);
        const uint32_t first = node.first_operation, length = node.operations, skip = node.skip;
        if (first > script()->operations || length > script()->operations - first) {
            return fail(KM_REASON_NODE);
        }
        // A node is skipped or not before its first operation.
        if (steps_ != 0 || skip >= KM_REGISTERS || registers_[skip] != 0) {
            if (node.command != 0) {
                const bool issued = issue(node.command - 1, first_node_ + node_, issuer);
                taken_ += issued;
                return issued || ending_;
            }
            if (pc_ < length) {
                return execute(first, length, issuer, mailbox);
            }
        }
        pc_ = steps_ = 0;
        taken_++;
        end_node(node_);
        return true;
    }

    bool end_round(Mailbox& mailbox) {
        if (taken_ != script()->nodes) {
            return fail(KM_REASON_EDGES);
        }
        if (const uint32_t report = script()->report; report < KM_REGISTERS) {
            if (!mailbox.has_room_for_note()) {
                return false;
            }
            mailbox.post_note(req_, KM_NOTE_PROGRESS, registers_[report]);
        }
        const uint32_t again = script()->again;
        if (parts_address_ != 0) {
            const bool jumps = again < KM_REGISTERS && registers_[again] != 0;
            const uint32_t next = jumps ? script()->jump : script()->part + 1;
            if (next >= script()->parts) {
                ending_ = true;
            } else if (open_part(next)) {
                begin_round();
            }
            return true;
        }
        const bool last = ++rounds_ >= script()->max_rounds;
        if (again < KM_REGISTERS ? registers_[again] == 0 : last) {
            return ending_ = true;
        }
        if (last) {
            return fail(KM_REASON_ROUNDS);
        }
        begin_round();
        return true;
    }

    /// Issues a command with the registers' present values. False: it must wait, or is wrong.
    bool issue(uint32_t index, uint32_t label, const Issuer& issuer) {
        if (index >= script()->commands) {
            return !fail(KM_REASON_TEMPLATE);
        }
        km_command_t command;
        copy_command(command, script().command(index));
        uint32_t first = km::first(command), count = km::count(command);
        uint32_t* const words[] = {&command.a0, &command.a1, &command.a2, &command.a3,
                                   &command.a4, &command.a5, &command.a6, &command.a7,
                                   &command.a8, &command.a9, &first,      &count};
        for (uint32_t word = 0; word < 12; word++) {
            if (command.sequence >> word & 1) {
                if (*words[word] >= KM_REGISTERS) {
                    return !fail(KM_REASON_REGISTER);
                }
                *words[word] = registers_[*words[word]];
            }
        }
        if (!Issuer::valid_header(command, KM_FLAG_BLOCK) ||
            (flags(command) & KM_FLAG_BLOCK && !fill_block(command))) {
            return !fail(KM_REASON_TEMPLATE);
        }
        if (!Issuer::valid_group(command, first, count)) {
            return !fail(KM_REASON_GROUP);
        }
        command.group = make_group(first, count);
        if (!issuer.offer(command, {req_, owner_ | label << 8})) {
            return false;
        }
        pending_++, issued_++;
        if (flags(command) & KM_FLAG_RESULT) {
            awaited_ = label, result_due_ = true;
        }
        return true;
    }

    /// Puts the registers' values into a command's block, and gives the command the block's
    /// address. False: the block or a patch lies outside the upload.
    bool fill_block(km_command_t& command) const {
        const uint32_t bytes = command.land2, all = script()->block_bytes;
        const uint32_t first = command.land3 & 0xFFFF, end = first + (command.land3 >> 16);
        if (bytes == 0 || (command.land1 | bytes) % 16 != 0 || bytes > Workers::block_bytes() ||
            command.land1 > all || bytes > all - command.land1 || end > script()->patches) {
            return false;
        }
        command.land1 = script().block(command.land1);
        for (uint32_t index = first; index < end; index++) {
            const uint32_t patch = script().patch(index), byte = patch & 0xFFFF;
            if (byte >= bytes) {
                return false;
            }
            volatile uint32_t& word = *target::l1(command.land1 + byte / 4 * 4);
            const uint32_t value = registers_[patch >> 16 & 15], shift = byte % 4 * 8;
            word =
                patch & KM_PATCH_BOOL ? (word & ~(0xFFu << shift)) | (value != 0) << shift : value;
        }
        return true;
    }

    /// Runs the operation at `pc_` of the `length` that start at `first`.
    bool execute(uint32_t first, uint32_t length, const Issuer& issuer, Mailbox& mailbox) {
        const uint32_t code = script().operation(first + pc_).code;
        const uint32_t opcode = code & (KM_OP_REGISTER - 1);
        uint32_t b = script().operation(first + pc_).operand;
        if (steps_ >= script()->max_steps) {
            return fail(KM_REASON_STEPS);
        }
        if (opcode > (graph_ ? KM_OP_JNZ : KM_OP_TIME)) {
            return fail(KM_REASON_OPCODE);
        }
        if (code & KM_OP_REGISTER) {
            if (b >= KM_REGISTERS) {
                return fail(KM_REASON_REGISTER);
            }
            b = registers_[b];
        }
        uint32_t& to = registers_[code >> 8 & 15];
        const uint32_t a = registers_[code >> 12 & 15];
        bool jump = false;
        // clang-format off
        switch (opcode) {
            case KM_OP_SET: to = b; break;
            case KM_OP_ADD: to = a + b; break;
            case KM_OP_SUB: to = a - b; break;
            case KM_OP_MUL: to = a * b; break;
            case KM_OP_AND: to = a & b; break;
            case KM_OP_SHR: to = b < 32 ? a >> b : 0; break;
            case KM_OP_MOD: if (b == 0) { return fail(KM_REASON_MODULO); } to = a % b; break;
            case KM_OP_LT: to = a < b; break;
            case KM_OP_GE: to = a >= b; break;
            case KM_OP_RAND: to = random(); break;
            case KM_OP_JMP: jump = true; break;
            case KM_OP_JLT: jump = a < b; break;
            case KM_OP_JEQ: jump = a == b; break;
            case KM_OP_JNZ: jump = a != 0; break;
            case KM_OP_SUBMIT: if (!issue(b, issued_ & 0xFFFFFF, issuer)) { return ending_; } break;
            case KM_OP_WAIT: if (pending_ > b) { return false; } break;
            case KM_OP_HALT: value_ = b; return ending_ = true;
            case KM_OP_RESULT: if (result_due_) { return false; } to = result_; break;
            case KM_OP_TIME: to = static_cast<uint32_t>(target::now()); break;
            case KM_OP_EVENT:
                if (!mailbox.has_room_for_note()) { return false; }
                mailbox.post_note(req_, KM_NOTE_PROGRESS, b);
                break;
        }
        // clang-format on
        if (jump && code >> 16 > length) {
            return fail(KM_REASON_JUMP);
        }
        pc_ = jump ? code >> 16 : pc_ + 1;
        steps_++;
        return true;
    }

    uint32_t random() {
        uint32_t& state = registers_[KM_RANDOM_REGISTER];
        state ^= state << 13;
        state ^= state >> 17;
        return state ^= state << 5;
    }

    uint64_t started_;
    uint32_t registers_[KM_REGISTERS];
    uint32_t req_, owner_, address_, bytes_;
    uint32_t parts_address_, first_node_;  // of a sequence
    uint32_t pc_, steps_;
    uint32_t pending_, issued_;
    uint32_t awaited_, result_;      // a stream's latest command that asked for a result
    uint32_t node_, taken_, ready_;  // a graph's place in its list of ready nodes, and its length
    uint32_t rounds_, value_, reason_;
    bool graph_, ending_, result_due_;
};

}  // namespace km::dispatch
