// The cache of QNN's contexts, and all that can happen to its folder.
#include "src/routes/qnn/cache.h"

#include <errno.h>
#include <glob.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "src/base/files.h"
#include "tests/c/fixture.h"

enum { SMALL = 100, LARGE = 300 << 10 }; // Three large entries fit in the limit of 1 MiB.

static qn_cache *cache;
static char folder[32];

// What happens halfway through the next large write.
static enum { NOTHING, DISK_FILLS, PROCESS_STOPS } mishap;

// It takes the place of libc's, for the cache's code in this program.
ssize_t write(int fd, const void *data, size_t bytes) { // NOLINT(readability-inconsistent-*)
    if (mishap == NOTHING || bytes != LARGE)
        return syscall(SYS_write, fd, data, bytes);
    const ssize_t done = syscall(SYS_write, fd, data, bytes / 2);
    if (mishap == PROCESS_STOPS && raise(SIGSTOP) == 0)
        return done;
    errno = ENOSPC;
    return -1;
}

static void reopen(const char *cache_dir, const char *limit) {
    qn_cache_close(cache);
    hl_options *options;
    OK(hl_options_create(&options, &err));
    OK(hl_options_set(options, "cache_dir", cache_dir, &err));
    OK(hl_options_set(options, "cache_limit", limit, &err));
    OK(hl_options_set(options, "log_level", "off", &err));
    OK(qn_cache_open(options, &cache, &err));
    hl_options_destroy(options);
}

static int set_up(void **state) {
    snprintf(folder, sizeof folder, "cache-XXXXXX");
    if (!mkdtemp(folder) || chdir(folder) != 0)
        return -1;
    reopen(".", "1");
    return 0;
}

static int tear_down(void **state) {
    qn_cache_close(cache);
    cache = NULL;
    return chdir("..");
}

static qn_context context_of(uint64_t key, size_t bytes) {
    const qn_context context = {.data = test_malloc(bytes), .bytes = bytes};
    for (size_t i = 0; i < bytes; i++)
        context.data[i] = (char)(key * 31 + i * 7 + i / 251);
    return context;
}

static void put(uint64_t key, size_t bytes) {
    const qn_context context = context_of(key, bytes);
    qn_cache_write(cache, key, &context);
    test_free(context.data);
}

// A miss is allowed, but other bytes than were put never are.
static bool has(uint64_t key, size_t bytes) {
    qn_cached entry;
    qn_context got;
    if (!qn_cache_find(cache, key, &entry) ||
        hl_read_file(entry.path, entry.bytes, &got.data, &got.bytes) != 0)
        return false;
    const qn_context wanted = context_of(key, bytes);
    const bool is_equal = got.bytes == bytes && memcmp(got.data, wanted.data, bytes) == 0;
    test_free(wanted.data);
    free(got.data);
    if (!is_equal)
        abort(); // A child has no way back into cmocka.
    return true;
}

// Of an entry that is there.
static const char *path_of(uint64_t key) {
    static char path[64];
    glob_t found;
    snprintf(path, sizeof path, "qnn/%016" PRIx64 "*.context", key);
    assert_int_equal(glob(path, 0, NULL, &found), 0);
    snprintf(path, sizeof path, "%s", found.gl_pathv[0]);
    globfree(&found);
    return path;
}

// Where a small entry would be.
static const char *place_of(uint64_t key) {
    put(key, SMALL);
    const char *path = path_of(key);
    assert_int_equal(unlink(path), 0);
    return path;
}

static size_t count_files(const char *pattern) {
    glob_t found;
    const size_t count = glob(pattern, 0, NULL, &found) == 0 ? found.gl_pathc : 0;
    globfree(&found);
    return count;
}

static pid_t in_child(void (*job)(void)) {
    const pid_t child = fork();
    assert_true(child >= 0);
    if (child == 0) {
        job();
        _exit(0);
    }
    return child;
}

static int wait_for(pid_t child) {
    int status;
    assert_int_equal(waitpid(child, &status, WUNTRACED), child);
    return status;
}

static void an_entry_outlives_its_writer(void **state) {
    assert_false(has(1, SMALL));
    put(1, SMALL);
    put(UINT64_MAX, LARGE);
    reopen(".", "1");
    assert_true(has(1, SMALL) && has(UINT64_MAX, LARGE));
    assert_false(has(2, SMALL));
}

static void a_key_has_one_entry(void **state) {
    put(1, SMALL);
    put(1, LARGE);
    assert_true(has(1, LARGE));
    assert_int_equal(count_files("qnn/*"), 1);
}

static void every_cut_and_every_flipped_bit_is_a_miss(void **state) {
    put(1, SMALL);
    char *whole;
    size_t bytes;
    assert_int_equal(hl_read_file(path_of(1), 1000, &whole, &bytes), 0);
    for (size_t length = 0; length <= bytes + 1; length++) {
        assert_int_equal(hl_write_file(path_of(1), whole, length), 0);
        assert_int_equal(has(1, SMALL), length == bytes);
    }
    assert_int_equal(hl_write_file(place_of(2), whole, bytes), 0);
    assert_false(has(2, SMALL));
    for (size_t bit = 0; bit < 8 * bytes; bit++) {
        ((uint8_t *)whole)[bit / 8] ^= (uint8_t)(1 << bit % 8);
        assert_int_equal(hl_write_file(path_of(1), whole, bytes), 0);
        assert_false(has(1, SMALL));
        ((uint8_t *)whole)[bit / 8] ^= (uint8_t)(1 << bit % 8);
    }
    free(whole);
    put(1, SMALL);
    assert_true(has(1, SMALL));
}

static void other_things_in_an_entrys_place_give_way(void **state) {
    assert_int_equal(hl_make_folders(place_of(1)), 0);
    assert_int_equal(mkfifo(place_of(2), 0600), 0);
    assert_int_equal(hl_write_file("precious", "x", 1), 0);
    assert_int_equal(symlink("../precious", place_of(3)), 0);
    for (uint64_t key = 1; key <= 3; key++) {
        assert_false(has(key, SMALL));
        put(key, SMALL);
        assert_true(has(key, SMALL));
    }
    struct stat info;
    assert_true(stat("precious", &info) == 0 && info.st_size == 1);

    char inside[80];
    snprintf(inside, sizeof inside, "%s/precious", place_of(4));
    assert_int_equal(hl_make_folders(inside), 0);
    put(4, SMALL);
    assert_false(has(4, SMALL));
    assert_int_equal(count_files("qnn/*/precious"), 1);
    assert_int_equal(count_files("qnn/*.draft-*"), 0);
}

static void the_least_recently_used_go_first_and_only_ours(void **state) {
    for (uint64_t key = 1; key <= 3; key++)
        put(key, LARGE);
    assert_int_equal(hl_write_file("libhexlift_skel_0.so", "x", 1), 0);
    assert_int_equal(hl_write_file("qnn/notes.context", "x", 1), 0);
    assert_true(has(1, LARGE));
    put(4, LARGE);
    assert_false(has(2, LARGE));
    assert_true(has(3, LARGE) && has(1, LARGE) && has(4, LARGE));

    put(5, (1 << 20) + 1); // It can never fit, so nothing makes way for it.
    assert_int_equal(count_files("qnn/0*"), 3);
    put(6, 1000 << 10);
    assert_int_equal(count_files("qnn/0*"), 1);
    assert_true(has(6, 1000 << 10));
    assert_int_equal(count_files("*.so") + count_files("qnn/notes.*"), 2);
}

static void a_limit_of_zero_turns_it_off(void **state) {
    put(1, SMALL);
    reopen(".", "0");
    put(2, SMALL);
    assert_false(has(1, SMALL));
    assert_int_equal(count_files("qnn/*"), 1);
}

static void churn(void) {
    for (uint64_t i = 0; i < 60; i++) {
        const uint64_t key = (i * 3 + (uint64_t)getpid()) % 5;
        if (!has(key, LARGE))
            put(key, LARGE);
    }
}

static void processes_share_it(void **state) {
    const pid_t children[] = {in_child(churn), in_child(churn), in_child(churn)};
    for (size_t i = 0; i < HL_COUNT(children); i++)
        assert_int_equal(wait_for(children[i]), 0);
    size_t whole = 0;
    for (uint64_t key = 0; key < 5; key++)
        whole += has(key, LARGE);
    assert_in_range(whole, 1, 3);
    assert_int_equal(count_files("qnn/*"), whole);
}

static void stop_in_mid_write(void) {
    mishap = PROCESS_STOPS;
    put(1, LARGE);
}

static void a_slow_writer_keeps_its_draft_and_a_killed_one_loses_it(void **state) {
    const pid_t slow = in_child(stop_in_mid_write), doomed = in_child(stop_in_mid_write);
    assert_true(WIFSTOPPED(wait_for(slow)) && WIFSTOPPED(wait_for(doomed)));
    kill(doomed, SIGKILL);
    assert_true(WIFSIGNALED(wait_for(doomed)));
    const bool is_early = has(1, LARGE);
    const size_t drafts = count_files("qnn/*.draft-*");
    put(2, SMALL);
    const size_t kept = count_files("qnn/*.draft-*");
    kill(slow, SIGCONT);
    assert_int_equal(wait_for(slow), 0);
    assert_true(!is_early && drafts == 2 && kept == 1);
    assert_true(has(1, LARGE) && has(2, SMALL));
    assert_int_equal(count_files("qnn/*"), 2);
}

static void write_past_the_size_limit(void) {
    if (setrlimit(RLIMIT_FSIZE, &(struct rlimit){LARGE / 2, LARGE / 2}) != 0)
        abort();
    put(2, LARGE);
}

static void a_full_disk_leaves_what_was_there(void **state) {
    put(1, LARGE);
    mishap = DISK_FILLS;
    put(1, LARGE);
    put(2, LARGE);
    mishap = NOTHING;
    assert_int_equal(wait_for(in_child(write_past_the_size_limit)), 0);
    assert_int_equal(count_files("qnn/*"), 1);
    assert_true(has(1, LARGE));
    put(2, LARGE);
    assert_true(has(2, LARGE));
}

static void use_as_an_ordinary_user(void) {
    // Root writes anywhere. The other user may not pass through the folders above this one.
    const uid_t nobody = 65534;
    reopen("/proc/self/cwd", "1");
    if (geteuid() == 0 && seteuid(nobody) != 0)
        abort();
    put(2, SMALL);
    _exit(has(1, SMALL) && !has(2, SMALL) ? 0 : 1);
}

static void a_read_only_folder_is_still_read(void **state) {
    put(1, SMALL);
    assert_int_equal(chmod(".", 0755) | chmod(path_of(1), 0444) | chmod("qnn", 0555), 0);
    assert_int_equal(wait_for(in_child(use_as_an_ordinary_user)), 0);
    assert_int_equal(chmod("qnn", 0700), 0);
    assert_int_equal(count_files("qnn/*"), 1);
}

static void a_file_in_the_folders_place_means_no_cache(void **state) {
    assert_int_equal(hl_write_file("qnn", "x", 1), 0);
    put(1, SMALL);
    assert_false(has(1, SMALL));
}

int main(void) {
#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        TEST(an_entry_outlives_its_writer),
        TEST(a_key_has_one_entry),
        TEST(every_cut_and_every_flipped_bit_is_a_miss),
        TEST(other_things_in_an_entrys_place_give_way),
        TEST(the_least_recently_used_go_first_and_only_ours),
        TEST(a_limit_of_zero_turns_it_off),
        TEST(processes_share_it),
        TEST(a_slow_writer_keeps_its_draft_and_a_killed_one_loses_it),
        TEST(a_full_disk_leaves_what_was_there),
        TEST(a_read_only_folder_is_still_read),
        TEST(a_file_in_the_folders_place_means_no_cache),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
