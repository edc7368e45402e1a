#include "src/device/nodes.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "src/base/array.h"
#include "src/base/error.h"

#define HEAP "/dev/dma_heap/system"
#define DSP_RULE "KERNEL==\"fastrpc-*|adsprpc-*\""
#define HEAP_RULE "SUBSYSTEM==\"dma_heap\", KERNEL==\"system\""

#ifdef __ANDROID__
enum { SERVICE_OPENS_NODES = true };
#else
enum { SERVICE_OPENS_NODES = false };
#endif

// The last is that of vendors' kernels.
static const char *const dsp_nodes[] = {"/dev/fastrpc-cdsp", "/dev/fastrpc-cdsp-secure",
                                        "/dev/adsprpc-smd"};

const char *hl_dsp_node(void) {
    for (size_t i = 0; i < HL_COUNT(dsp_nodes); i++)
        if (access(dsp_nodes[i], F_OK) == 0)
            return dsp_nodes[i];
    return NULL;
}

// Gives 0 or an errno value. A node is opened for reading, as the driver does it: its mode alone
// would not show what a container forbids.
static int try_open(const char *node) {
    const int fd = open(node, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return errno;
    close(fd);
    return 0;
}

static hl_status explain(const char *node, int error, const char *rule, hl_error *err) {
    struct stat info;
    if (error != EACCES || stat(node, &info) != 0)
        return hl_fail(err, HL_UNAVAILABLE, "%s does not open: %s; %s", node, strerror(error),
                       error == EPERM ? "in a container, pass it in with --device"
                                      : "see the kernel's log (dmesg) for lines from fastrpc");
    if (info.st_gid == 0 || !(info.st_mode & S_IRGRP))
        return hl_fail(err, HL_UNAVAILABLE,
                       "%s is closed to this user; put the udev rule `%s, GROUP=\"fastrpc\", "
                       "MODE=\"0660\"` in /etc/udev/rules.d/60-fastrpc.rules, run `sudo groupadd "
                       "-f fastrpc` and `sudo usermod -aG fastrpc $USER`, and restart",
                       node, rule);
    char name[64], memory[4096];
    struct group group, *found = NULL;
    if (getgrgid_r(info.st_gid, &group, memory, sizeof memory, &found) == 0 && found)
        snprintf(name, sizeof name, "%s", found->gr_name);
    else
        snprintf(name, sizeof name, "%u", (unsigned)info.st_gid);
    return hl_fail(err, HL_UNAVAILABLE,
                   "%s is closed to this user, and open to the group %s; run `sudo usermod -aG %s "
                   "$USER`, and log in again",
                   node, name, name);
}

hl_status hl_nodes_check(const char **out_node, hl_error *err) {
    *out_node = NULL;
    if (SERVICE_OPENS_NODES)
        return HL_OK;
    const char *first = hl_dsp_node();
    if (!first)
        return hl_fail(err, HL_UNAVAILABLE,
                       "there is no /dev/fastrpc-cdsp, nor /dev/adsprpc-smd; run `sudo modprobe "
                       "fastrpc`, and check in /sys/class/remoteproc that the cdsp is running, "
                       "which needs its firmware. In a container, pass the node in with --device");
    for (size_t i = 0; i < HL_COUNT(dsp_nodes) && !*out_node; i++)
        if (try_open(dsp_nodes[i]) == 0)
            *out_node = dsp_nodes[i];
    if (!*out_node)
        return explain(first, try_open(first), DSP_RULE, err);
    // Where the kernel has no such heap, the driver gets its memory through the DSP's node.
    const int error = try_open(HEAP);
    return error == 0 || error == ENOENT ? HL_OK : explain(HEAP, error, HEAP_RULE, err);
}
