// Many small launches as one. The host pastes their kernels' PTX into this one's, and lists the
// launches with their arguments in a table.
//
//   tickets   0 1 2 3 4 5 6 | 7 8 9 10 11 12 | 13 14 ...     A wave's launches are independent, and
//   launches  [  A  ] [ B ] | [      C     ] | [  D  ...     it starts once every ticket of the
//                wave 0     |     wave 1     |  wave 2       waves before it is done.
//
// A work-group takes tickets in order, and waits only for earlier ones. Those have all been taken,
// so it never needs a work-group that is not resident. A ticket is a share of a launch's own
// work-groups, which run side by side in slots: each has some of the work-items, some of the local
// memory, and a named barrier.
//
// The host defines these:
//   ITEMS                    the work-group's size
//   LOCAL_BYTES              the slots' memory
//   TABLE_BYTES              the most that the table has
//   FOR_BUFFERS(X), BUFFERS  X of each buffer's number, and their count
#include "nvidia_ptx.h"

// The table has these, then where each pointer is, and then the arguments. A pointer starts as its
// buffer's number.
typedef struct {
    uint first_ticket;
    uint end_ticket;
    uint awaited;  // The tickets of the earlier waves.
    uint kernel_number;
    uint groups;
    uint items;
    uint slots;
    uint slot_bytes;
    uint arguments;  // In bytes from the table's start.
} Launch;

#define NO_KERNEL 0xffffffffu
#define FIRST_SLOT_BARRIER 8
#define DONE 32  // The counter of finished tickets, in another cache line than that of those taken.

// Runs one work-group of a launch. Its kernel has a copy of the text from "await" to "kernels"
// before its first access to memory. In that the last warp, which is often idle, polls for all.
static inline void run_group(local const Launch* launch, uint kernel_number, uint group, uint slot,
                             uint memory, uint arguments, uint waits, global const uint* done) {
    asm volatile(
        "{ .reg .u32 %%kernel, %%group, %%groups, %%item, %%items, %%barrier, %%awaited, %%seen;\n"
        ".reg .u64 %%memory, %%arguments, %%done;\n"
        ".reg .pred %%waits, %%polls, %%test;\n"
        "mov.u32 %%kernel, %0; mov.u32 %%group, %1; mov.u32 %%groups, %2; mov.u32 %%item, %3;\n"
        "mov.u32 %%items, %4; mov.u32 %%barrier, %5; mov.u32 %%awaited, %6;\n"
        "cvt.u64.u32 %%memory, %7; cvt.u64.u32 %%arguments, %8; mov.u64 %%done, %9;\n"
        "setp.ne.u32 %%waits, %10, 0; setp.ne.u32 %%polls, %11, 0;\n"
        "// dispatch\n"
        "// await\n"
        "{ @!%%waits bra AWAITED; @!%%polls bra POLLED;\n"
        "POLL: ld.acquire.gpu.global.u32 %%seen, [%%done];\n"
        "setp.lt.u32 %%test, %%seen, %%awaited; @%%test bra POLL;\n"
        "POLLED: bar.sync 0;\n"
        "AWAITED: }\n"
        "// kernels\n"
        "}" ::"r"(kernel_number),
        "r"(group), "r"(launch->groups), "r"((uint)get_local_id(0) - slot * launch->items),
        "r"(launch->items), "r"(FIRST_SLOT_BARRIER + slot), "r"(launch->awaited), "r"(memory),
        "r"(arguments), "l"(done), "r"(waits), "r"((uint)(get_local_id(0) >= ITEMS - 32))
        : "memory");
}

#define PARAMETER(i) , global uchar* buffer##i
#define NOTE_ADDRESS(i) \
    if (item == i * (ITEMS / 32) / BUFFERS * 32) addresses[i] = (ulong)buffer##i;

// `sizes` is the table's length in 16 bytes, the launches, the pointers and the tickets.
GROUP_OF(ITEMS)
kernel void nvidia_linked(global const uint4* restrict given, uint4 sizes,
                          global uint* counters FOR_BUFFERS(PARAMETER)) {
    local uint4 memory[(LOCAL_BYTES + TABLE_BYTES) / 16 + BUFFERS / 2 + 1]
        __attribute__((aligned(1024)));
    local uint4* table = memory + LOCAL_BYTES / 16;
    local ulong* addresses = (local ulong*)(table + TABLE_BYTES / 16);
    local uint* ticket = (local uint*)(addresses + BUFFERS);
    local const Launch* launch = (local const Launch*)table;
    const uint item = get_local_id(0);
    const uint takings = sizes.w + get_num_groups(0);

    uint taken = item == 0 ? take_ticket(counters + LINK_COUNTERS, takings) : 0;
    for (uint i = item; i < sizes.x; i += ITEMS) table[i] = given[i];
    FOR_BUFFERS(NOTE_ADDRESS)
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint i = item; i < sizes.z; i += ITEMS) {
        local ulong* pointer = (local ulong*)table + ((local const uint*)(launch + sizes.y))[i];
        *pointer = addresses[*pointer];
    }

    for (;;) {
        if (item == 0) *ticket = taken;
        barrier(CLK_LOCAL_MEM_FENCE);
        const uint own = first_lane(*ticket);
        if (own >= sizes.w) break;
        while (own >= launch->end_ticket) ++launch;

        const uint tickets = launch->end_ticket - launch->first_ticket;
        const uint slot = first_lane(item / launch->items);
        uint group =
            slot < launch->slots ? own - launch->first_ticket + slot * tickets : launch->groups;
        for (uint waits = 1;; waits = 0) {
            run_group(launch, group < launch->groups ? launch->kernel_number : NO_KERNEL, group,
                      slot, LOCAL_ADDRESS(memory) + slot * launch->slot_bytes,
                      LOCAL_ADDRESS(table) + launch->arguments, waits,
                      counters + LINK_COUNTERS + DONE);
            group += launch->slots * (launch->end_ticket - launch->first_ticket);
            if (group >= launch->groups) break;
            if (launch->slot_bytes > 0) await_items(FIRST_SLOT_BARRIER + slot, launch->items);
        }

        if (item == 0) taken = take_ticket(counters + LINK_COUNTERS, takings);
        barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
        if (item == ITEMS - 1) count_arrival(counters + LINK_COUNTERS + DONE, sizes.w);
    }
}
