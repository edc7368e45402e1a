// From v73 on, a packet may hold two of the 16-bit multiplies that fill one on v68. The kernel
// files in dsp/CMakeLists.txt's `twice` are built for both, and an op picks by its worker's core.
// The two builds are the same arithmetic in other packets, so they give the same bits.
#ifndef HL_DSP_CORES_H
#define HL_DSP_CORES_H

typedef enum hl_core { HL_CORE_V68, HL_CORE_V73 } hl_core;

// The name of a function in the build at hand. Each that such a file exports is defined by it.
#if __HEXAGON_ARCH__ >= 73
#define HL_THIS_CORE(name) name##_v73
#else
#define HL_THIS_CORE(name) name##_v68
#endif

// Both names, to declare them.
#define HL_BOTH_CORES(name) name##_v68, name##_v73

#define HL_FOR_CORE(core, name) ((core) == HL_CORE_V73 ? name##_v73 : name##_v68)

#endif
