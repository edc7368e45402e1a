#include "emulator/guest.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "emulator/rpcmem.h"

static bool find_on_path(char *out, const char *name) {
    for (const char *folder = getenv("PATH"); folder && *folder; folder += strspn(folder, ":")) {
        const int length = (int)strcspn(folder, ":");
        if (snprintf(out, PATH_MAX, "%.*s/%s", length, folder, name) < PATH_MAX &&
            access(out, X_OK) == 0)
            return true;
        folder += length;
    }
    return false;
}

bool emu_find_programs(emu_programs *programs, char *why, size_t why_bytes) {
    if (!find_on_path(programs->qemu, "qemu-hexagon") &&
        !find_on_path(programs->qemu, "qemu-hexagon-static")) {
        snprintf(why, why_bytes,
                 "qemu-hexagon is not on PATH; install QEMU's user-mode emulators (on Debian: "
                 "apt-get install qemu-user)");
        return false;
    }
    static const char anchor;
    Dl_info self = {.dli_fname = ""};
    dladdr(&anchor, &self);
    const char *slash = strrchr(self.dli_fname, '/');
    snprintf(programs->loader, PATH_MAX, "%.*sdsp-loader",
             slash ? (int)(slash + 1 - self.dli_fname) : 0, self.dli_fname);
    if (access(programs->loader, R_OK) != 0) {
        snprintf(why, why_bytes, "%.300s is missing; run `make build`, or install hexlift again",
                 programs->loader);
        return false;
    }
    return true;
}

static bool spawn(pid_t *pid, const emu_programs *programs, int socket, int lifeline) {
    // Copies above the numbers that they are to take, so that neither overwrites the other.
    const int high_socket = fcntl(socket, F_DUPFD_CLOEXEC, EMU_LIFELINE_FD + 1);
    const int high_lifeline = fcntl(lifeline, F_DUPFD_CLOEXEC, EMU_LIFELINE_FD + 1);
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t no_signals;
    sigemptyset(&no_signals);
    posix_spawn_file_actions_init(&actions);
    posix_spawnattr_init(&attributes);
    char *const arguments[] = {(char *)programs->qemu, (char *)programs->loader, NULL};
    // A process group of its own keeps Ctrl-C from it, which the host may want to survive.
    const bool started =
        posix_spawn_file_actions_adddup2(&actions, high_socket, EMU_SOCKET_FD) == 0 &&
        posix_spawn_file_actions_adddup2(&actions, high_lifeline, EMU_LIFELINE_FD) == 0 &&
        posix_spawnattr_setsigmask(&attributes, &no_signals) == 0 &&
        posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK) ==
            0 &&
        posix_spawn(pid, programs->qemu, &actions, &attributes, arguments, environ) == 0;
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    close(high_socket);
    close(high_lifeline);
    return started;
}

bool emu_guest_spawn(emu_guest *guest, const emu_programs *programs) {
    int sockets[2] = {-1, -1}, lifeline[2] = {-1, -1};
    pid_t pid = 0;
    const bool started = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets) == 0 &&
                         pipe2(lifeline, O_CLOEXEC) == 0 &&
                         spawn(&pid, programs, sockets[1], lifeline[0]);
    close(sockets[1]);
    close(lifeline[0]);
    *guest = (emu_guest){.pid = started ? pid : 0, .socket = sockets[0], .lifeline = lifeline[1]};
    if (!started)
        emu_guest_release(guest);
    return started;
}

static bool transfer(int socket, void *data, size_t bytes, bool sending) {
    for (char *at = data; bytes > 0;) {
        const ssize_t done =
            sending ? send(socket, at, bytes, MSG_NOSIGNAL) : recv(socket, at, bytes, 0);
        if (done < 0 && errno == EINTR)
            continue;
        if (done <= 0)
            return false;
        at += done;
        bytes -= (size_t)done;
    }
    return true;
}

static bool send_buffer(int socket, int fd) {
    uint32_t bytes = emu_offered_bytes(fd);
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof fd)] = {0};
    struct msghdr message = {.msg_iov = &(struct iovec){&bytes, sizeof bytes}, .msg_iovlen = 1};
    if (bytes != 0) {
        message.msg_control = control;
        message.msg_controllen = sizeof control;
        struct cmsghdr *header = CMSG_FIRSTHDR(&message);
        *header = (struct cmsghdr){
            .cmsg_len = CMSG_LEN(sizeof fd), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
        memcpy(CMSG_DATA(header), &fd, sizeof fd);
    }
    return sendmsg(socket, &message, MSG_NOSIGNAL) == sizeof bytes;
}

static int await_result(emu_guest *guest) {
    emu_answer answer;
    while (transfer(guest->socket, &answer, sizeof answer, false)) {
        if (answer.kind == EMU_DONE) {
            guest->holdings = answer.holdings;
            return answer.value;
        }
        if (!send_buffer(guest->socket, answer.value))
            break;
    }
    return EMU_CONNECTION_RESET;
}

int emu_guest_boot(emu_guest *guest, const emu_boot *boot) {
    return transfer(guest->socket, (void *)boot, sizeof *boot, true) ? await_result(guest)
                                                                     : EMU_CONNECTION_RESET;
}

int emu_guest_call(emu_guest *guest, uint32_t scalars, uint32_t fault, const remote_arg *args) {
    const uint32_t inputs = emu_inputs(scalars), count = inputs + emu_outputs(scalars);
    emu_call call = {.scalars = scalars, .fault = fault};
    for (uint32_t i = 0; i < count; i++) {
        if (i == EMU_MAX_BUFFERS || args[i].size > INT32_MAX / EMU_MAX_BUFFERS)
            return EMU_BAD_PARAMETER;
        call.sizes[i] = (uint32_t)args[i].size;
    }
    bool alive = transfer(guest->socket, &call, sizeof call, true);
    for (uint32_t i = 0; alive && i < inputs; i++)
        alive = transfer(guest->socket, args[i].data, args[i].size, true);
    const int result = alive ? await_result(guest) : EMU_CONNECTION_RESET;
    for (uint32_t i = inputs; alive && i < count; i++)
        alive = transfer(guest->socket, args[i].data, args[i].size, false);
    return alive ? result : EMU_CONNECTION_RESET;
}

void emu_guest_kill(emu_guest *guest) {
    if (guest->pid == 0)
        return;
    shutdown(guest->socket, SHUT_RDWR);
    // If the host has reaped it already, the number may be another process's by now.
    if (waitpid(guest->pid, NULL, WNOHANG) == 0) {
        kill(guest->pid, SIGKILL);
        while (waitpid(guest->pid, NULL, 0) < 0 && errno == EINTR)
            continue;
    }
    guest->pid = 0;
}

void emu_guest_abandon(const emu_guest *guest) {
    close(guest->socket);
    close(guest->lifeline);
}

void emu_guest_release(emu_guest *guest) {
    emu_guest_kill(guest);
    emu_guest_abandon(guest);
}
