// The chip table, detection on made-up machines, and what QNN is told to compile for.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "src/base/files.h"
#include "src/device/detect.h"
#include "src/routes/qnn/target.h"
#include "tests/c/fixture.h"

static const hl_chip *find(const char *name) {
    const hl_chip *chip;
    OK(hl_chip_find(name, &chip, &err));
    return chip;
}

static void names_are_taken_as_people_type_them(void **state) {
    static const char *const names[][2] = {
        {"", "SM8750"},
        {"sm8750", "SM8750"},
        {"SM8750-AB", "SM8750"},
        {"SM8750-3-AB", "SM8750"},
        {"SM 8750", "SM8750"},
        {"8 Elite", "SM8750"},
        {"Snapdragon\xc2\xae 8 Elite for Galaxy Mobile Platform", "SM8750"},
        {"qualcomm-snapdragon-8-elite-gen5", "SM8850"},
        {"Snapdragon 8 Gen 3", "SM8650"},
        {"8gen3", "SM8650"},
        {"8s Gen 3", "SM8635"},
        {"8 Gen 1", "SM8450"},
        {"8+ Gen 1", "SM8475"},
        {"8 plus gen 1", "SM8475"},
        {"SM8750P", "SM8750P"},
        {"QCS6490", "QCS6490"},
        {"SA8295P", "SA8295"},
        {"v68", "SM8350"},
        {"v69", "SM8450"},
        {"v73", "SM8550"},
        {"Hexagon V75", "SM8650"},
        {"V79", "SM8750"},
        {"v81", "SM8850"},
        {"v85", "SM8975"},
    };
    for (size_t i = 0; i < HL_COUNT(names); i++)
        assert_string_equal(find(names[i][0])->name, names[i][1]);
}

static void a_near_miss_is_not_another_chip(void **state) {
    char longest[4000] = "";
    memset(longest, '+', sizeof longest - 1);
    const char *const names[] = {"SM875",      "SM87500", "8 Elite-Gen 9", "8 Gen 4", "69", "v66",
                                 "Snapdragon", "-",       "\xff",          longest};
    const hl_chip *chip;
    for (size_t i = 0; i < HL_COUNT(names); i++)
        check_fails(hl_chip_find(names[i], &chip, &err), HL_INVALID,
                    "SM8950, a product name such as 8 Gen 3, or a Hexagon version such as v73");
}

static void no_two_chips_share_a_name_and_an_id_is_one_design(void **state) {
    const hl_chip *chip;
    for (size_t i = 0; (chip = hl_chip_at(i)); i++) {
        assert_ptr_equal(find(chip->name), chip);
        char aliases[128], *rest;
        snprintf(aliases, sizeof aliases, "%s", chip->aliases);
        for (char *alias = strtok_r(aliases, "|", &rest); alias; alias = strtok_r(NULL, "|", &rest))
            assert_ptr_equal(find(alias), chip);
        assert_int_equal(chip->linux_ids[HL_COUNT(chip->linux_ids) - 1], 0);
        for (const uint16_t *id = chip->linux_ids; *id; id++)
            assert_ptr_equal(hl_chip_with_linux_id(*id), chip);
        const hl_chip *first = chip->qnn_id ? hl_chip_with_qnn_id(chip->qnn_id) : chip;
        assert_int_equal(first->hexagon_version, chip->hexagon_version);
        assert_int_equal(first->has_fp16, chip->has_fp16);
    }
    assert_null(hl_chip_with_qnn_id(0));
    assert_null(hl_chip_with_linux_id(0));
}

// NULL, or 0, is what the machine does not say.
typedef struct claims {
    const char *property, *soc_id, *machine, *option;
    uint32_t architecture, vtcm_mib;
} claims;

static claims made_up;

static int get_property(const char *name, char *out_value) {
    assert_string_equal(name, "ro.soc.model");
    return snprintf(out_value, 92, "%s", made_up.property);
}

static int answer(uint32_t request, void *data, uint32_t bytes) {
    uint32_t *query = data;
    const uint32_t answers[] = {
        [4] = 1 << 19, [5] = 2 * made_up.vtcm_mib, [6] = made_up.architecture};
    query[2] = answers[query[1]];
    return query[2] ? 0 : 0x14;
}

static void set_file(const char *path, const char *text) {
    unlink(path);
    if (text)
        assert_int_equal(hl_write_file(path, text, strlen(text)), 0);
}

static hl_chip detect(claims c, hl_chip_source source, const char *name) {
    made_up = c;
    assert_int_equal(hl_make_folders("root/sys/devices/soc0"), 0);
    set_file("root/sys/devices/soc0/soc_id", c.soc_id);
    set_file("root/sys/devices/soc0/machine", c.machine);
    const hl_driver driver = {.remote_handle_control = answer};
    const hl_machine machine = {"root", c.property ? get_property : NULL, &driver};
    hl_chip chip;
    assert_int_equal(hl_machine_chip(&machine, c.option ? find(c.option) : NULL, &chip), source);
    assert_string_equal(chip.name, name);
    return chip;
}

static void the_system_names_the_chip(void **state) {
    detect((claims){"SM8750P", "618\n", .architecture = 0x8c79}, HL_CHIP_ANDROID, "SM8750P");
    detect((claims){"SM8650", .architecture = 0}, HL_CHIP_ANDROID, "SM8650");
    detect((claims){"", "557\n", "Snapdragon\n", .architecture = 0x75}, HL_CHIP_LINUX, "SM8650");
    detect((claims){NULL, "9999\n", "QCS9075\n", .architecture = 0x73}, HL_CHIP_LINUX, "QCS9075");
    detect((claims){.option = "SM7675", .architecture = 0x73}, HL_CHIP_OPTION, "SM7675");
    const claims both = {"SM8635", .option = "SM8550", .architecture = 0x73};
    assert_false(detect(both, HL_CHIP_ANDROID, "SM8635").has_fp16);
}

static void the_dsp_has_the_last_word(void **state) {
    hl_chip chip = detect((claims){"SM8750", "618\n", NULL, "v81", 0x8c75, 4}, HL_CHIP_DSP, "v75");
    assert_int_equal(chip.qnn_id, 0);
    chip = detect((claims){"SM9999", "9999\n", "Nova\n", NULL, 0x8c91, 12}, HL_CHIP_DSP, "v91");
    assert_int_equal(chip.hexagon_version, 91);
    assert_int_equal(chip.vtcm_mib, 12);
    chip =
        detect((claims){"SM8750", .architecture = 0x79, .vtcm_mib = 4}, HL_CHIP_ANDROID, "SM8750");
    assert_int_equal(chip.vtcm_mib, 4);
    chip = detect((claims){"SM8750", .architecture = 0x79}, HL_CHIP_ANDROID, "SM8750");
    assert_int_equal(chip.vtcm_mib, 8);
}

static void nonsense_names_no_chip(void **state) {
    char longest[4000] = "";
    memset(longest, '6', sizeof longest - 1);
    const char *const ids[] = {"", "\n", "618x", "-618", "66154", "jep106:0070:026a", longest};
    for (size_t i = 0; i < HL_COUNT(ids); i++)
        detect((claims){"Tensor G4", ids[i], longest, .architecture = 0}, HL_CHIP_DSP, "unknown");
}

static hl_status choose(const char *soc, const char *backend, const char *precision,
                        qn_target *target) {
    hl_options *options;
    OK(hl_options_create(&options, &err));
    OK(hl_options_set(options, "soc", soc, &err));
    OK(hl_options_set(options, "backend", backend, &err));
    OK(hl_options_set(options, "precision", precision, &err));
    const hl_status status = qn_target_choose(options, target, &err);
    hl_options_destroy(options);
    return status;
}

static void a_target_has_its_chips_limits(void **state) {
    qn_target target;
    OK(choose("", "", "", &target));
    assert_true(target.chip.qnn_id == 69 && !target.has_dsp && !target.no_floats);
    assert_int_equal(target.floats, QN_F16);
    OK(choose("SM7675", "", "", &target));
    assert_non_null(strstr(target.no_floats, "no FP16 on this chip; quantise the model"));
    OK(choose("", "", "quantized", &target));
    assert_non_null(strstr(target.no_floats, "precision is quantized"));
    check_fails(choose("SM8635", "", "fp16", &target), HL_UNSUPPORTED, "no FP16 on SM8635");
    check_fails(choose("SM7550", "", "", &target), HL_UNSUPPORTED, "set soc to v73");
    check_fails(choose("SM1", "", "", &target), HL_INVALID, "not a value of soc");
    OK(choose("SM8635", "gpu", "fp32", &target));
    assert_true(target.floats == QN_F32 && !target.no_floats);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_are_taken_as_people_type_them),
        cmocka_unit_test(a_near_miss_is_not_another_chip),
        cmocka_unit_test(no_two_chips_share_a_name_and_an_id_is_one_design),
        cmocka_unit_test(the_system_names_the_chip),
        cmocka_unit_test(the_dsp_has_the_last_word),
        cmocka_unit_test(nonsense_names_no_chip),
        cmocka_unit_test(a_target_has_its_chips_limits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
