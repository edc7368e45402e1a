#include "src/bundle/checksum.h"

#include <pthread.h>
#include <string.h>

// tables[n][b] is what the byte b adds if n more follow, so that eight are taken at once.
static uint32_t tables[8][256];
static pthread_once_t tables_once = PTHREAD_ONCE_INIT;

static void make_tables(void) {
    for (uint32_t byte = 0; byte < 256; byte++) {
        uint32_t crc = byte;
        for (int n = 0; n < 8; n++) {
            for (int bit = 0; bit < 8; bit++)
                crc = crc >> 1 ^ (crc & 1 ? 0xedb88320 : 0);
            tables[n][byte] = crc;
        }
    }
}

uint32_t hl_crc32(const uint8_t *data, size_t bytes) {
    pthread_once(&tables_once, make_tables);
    uint32_t crc = UINT32_MAX;
    for (uint64_t word; bytes >= sizeof word; data += sizeof word, bytes -= sizeof word) {
        memcpy(&word, data, sizeof word);
        word ^= crc;
        crc = 0;
#pragma GCC unroll 8
        for (int n = 0; n < 8; n++)
            crc ^= tables[7 - n][word >> 8 * n & 0xff];
    }
    for (; bytes > 0; bytes--)
        crc = crc >> 8 ^ tables[0][(crc ^ *data++) & 0xff];
    return ~crc;
}
