#ifndef HL_BUNDLE_CHECKSUM_H
#define HL_BUNDLE_CHECKSUM_H

#include <stddef.h>
#include <stdint.h>

// The CRC-32 of zlib and PNG. hl_hash may change with a release, and this may not.
uint32_t hl_crc32(const uint8_t *data, size_t bytes);

#endif
