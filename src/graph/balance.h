// Spreading the precision of fixed point over the input channels of a dot product.
#ifndef HL_GRAPH_BALANCE_H
#define HL_GRAPH_BALANCE_H

#include <stdint.h>

// An input channel whose weights are all small is mostly a large one, and would set the exponent
// for the others. This scales each channel's weights up by 2^offset, as far as the peaks of their
// rows allow, for x to be scaled down by as much. `offsets` has `channels` for each of `groups`.
void hl_balance_channels(float *w, uint32_t groups, uint32_t rows, uint32_t depth,
                         uint32_t channels, int32_t *offsets);

#endif
