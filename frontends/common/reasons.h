// What the report says of the kinds of op that stay on any framework's CPU.
#ifndef HL_COMMON_REASONS_H
#define HL_COMMON_REASONS_H

#define FE_IS_CONTROL_FLOW                                                                   \
    "control flow stays on the CPU, though the nodes in its bodies need not; to run as one " \
    "graph, "                                                                                \
    "unroll it when exporting"
#define FE_IS_SIZED_BY_DATA                                                                      \
    "the size of its result depends on the data; use TopK or a mask, or do this step after the " \
    "model"
#define FE_IS_RANDOM "it draws random numbers; make them an input of the model"

#endif
