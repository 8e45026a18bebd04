// Canny's hysteresis by union-find, in three launches with no wait. Each pixel has a parent with a
// lower position, or is a root. Every strong edge descends from STRONG. The trees depend on the
// order that work-items run in, but their roots do not.
#include "image.h"

enum { SEED, UNITE, RESOLVE };

#define STRONG (-1)

// It halves the path as it goes. Every access is atomic, as other work-items are changing the same
// trees.
static inline int root_of(volatile global int* parents, int position) {
    while (position != STRONG) {
        const int parent = atomic_or(parents + position, 0);
        if (parent == position || parent == STRONG) {
            return parent;
        }
        const int grandparent = atomic_or(parents + parent, 0);
        atomic_min(parents + position, grandparent);
        position = grandparent;
    }
    return position;
}

static inline void unite(volatile global int* parents, int a, int b) {
    while ((a = root_of(parents, a)) != (b = root_of(parents, b))) {
        if (atomic_cmpxchg(parents + max(a, b), max(a, b), min(a, b)) == max(a, b)) {
            return;
        }
    }
}

kernel void image_link_edges(BUFFER(input), global uchar* trees_buffer, long trees_offset,
                             BUFFER(output), int4 size, int stage) {
    if (IS_PAST(size)) {
        return;
    }
    global const uchar* marks = POINTER(uchar, input) + START_OF(size);
    volatile global int* parents = POINTER(int, trees) + START_OF(size);
    const int position = ROW * size.x + COLUMN;
    const bool weak = marks[position] == 1;
    const bool strong = marks[position] == 255;
    if (stage == RESOLVE) {
        global uchar* edges = POINTER(uchar, output);
        edges[OFFSET_IN(size)] = strong || (weak && root_of(parents, position) == STRONG) ? 255 : 0;
    } else if (weak && stage == SEED) {
        parents[position] = position;
    } else if (weak) {
        for (int y = max(ROW - 1, 0); y <= min(ROW + 1, size.y - 1); ++y) {
            for (int x = max(COLUMN - 1, 0); x <= min(COLUMN + 1, size.x - 1); ++x) {
                const int other = y * size.x + x;
                if (marks[other] == 255 || (marks[other] == 1 && other < position)) {
                    unite(parents, position, marks[other] == 255 ? STRONG : other);
                }
            }
        }
    }
}
