// A mixture of experts multiplies each row by the matrix that it has chosen. Sorting the rows by
// their choice first lets each matrix be read once for all of its rows.
#ifndef HL_WIRE_EXPERTS_H
#define HL_WIRE_EXPERTS_H

// The rows of the table that HL_WIRE_SORT_CHOICES makes. Each has an int32 for every choice.
enum {
    HL_SORTED_EXPERTS, // In sorted order: the choices,
    HL_SORTED_SOURCES, // and the rows of activations that made them.
    HL_SORTED_PLACES,  // In the original order: where each choice has gone.
    HL_SORTED_ROWS,
};

#endif
