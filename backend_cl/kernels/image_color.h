// A frame's pixel in other colours. FROM and TO are Colors, and CHANNELS is TO's.
#include "image.h"

enum { GRAY, RGB, BGR, RGBA, BGRA, NV12, NV21, YUYV };

#define IS_U8 (sizeof(ELEMENT_T) == 1)
#define OPAQUE (IS_U8 ? 255.0f : 1.0f)

typedef struct {
    global const ELEMENT_T* start;
    int pitch;   // In elements.
    int chroma;  // The first row of that plane.
    int8 yuv;    // YuvWeights.
} Frame;

// `layout` is the pitch and the rows.
static inline Frame frame_of(global const ELEMENT_T* frames, int2 layout, int8 yuv) {
    const Frame frame = {frames + IMAGE * layout.y * layout.x, layout.x, layout.y / 3 * 2, yuv};
    return frame;
}

static inline float4 decode_yuv(Frame frame, int y, int x) {
    global const ELEMENT_T* row = frame.start + y * frame.pitch;
    const int luma = row[FROM == YUYV ? 2 * x : x];
    if (TO == GRAY) {
        return (float4)(luma);
    }
    global const ELEMENT_T* pair =
        FROM == YUYV ? row + x / 2 * 4
                     : frame.start + (frame.chroma + y / 2) * frame.pitch + x / 2 * 2;
    const int u = (int)pair[FROM == NV12 ? 0 : 1] - 128;
    const int v = (int)pair[FROM == NV12 ? 1 : FROM == NV21 ? 0 : 3] - 128;
    const int8 w = frame.yuv;
    const int4 sums =
        max(luma - 16, 0) * w.s0 + (1 << 19) + (int4)(w.s1 * v, w.s2 * u + w.s3 * v, w.s4 * u, 0);
    return (float4)(convert_float4(clamp(sums >> 20, (int4)(0), (int4)(255))).xyz, 255.0f);
}

static inline float4 decode_rgba(Frame frame, int y, int x) {
    if (FROM >= NV12) {
        return decode_yuv(frame, y, x);
    }
    global const ELEMENT_T* p = frame.start + y * frame.pitch +
                                x * (FROM == GRAY  ? 1
                                     : FROM <= BGR ? 3
                                                   : 4);
    if (FROM == GRAY) {
        return (float4)((float3)(p[0]), OPAQUE);
    }
    const float4 pixel = (float4)(p[0], p[1], p[2], FROM >= RGBA ? p[3] : OPAQUE);
    return FROM == BGR || FROM == BGRA ? pixel.zyxw : pixel;
}

static inline float4 converted_pixel(Frame frame, int y, int x) {
    const float4 p = decode_rgba(frame, y, x);
    if (TO == GRAY && FROM != GRAY && FROM < NV12) {
        return (float4)(IS_U8 ? (float)(((int)p.x * 9798 + (int)p.y * 19235 + (int)p.z * 3735 +
                                         16384) >>
                                        15)
                              : p.x * 0.299f + p.y * 0.587f + p.z * 0.114f);
    }
    return TO == BGR || TO == BGRA ? p.zyxw : p;
}
