// An app that gives options to ExecuTorch, runs a model on ones, and handles each error.
//
//     executorch_app MODEL.pte [set:NAME=VALUE | load:NAME=VALUE]...
#include <executorch/extension/module/module.h>
#include <executorch/extension/tensor/tensor.h>
#include <executorch/runtime/backend/interface.h>
#include <executorch/runtime/platform/runtime.h>

#include <cstdio>
#include <vector>

namespace {

namespace et = executorch::runtime;
using Text = std::array<char, et::kMaxOptionValueLength>;

constexpr const char *backend = "HexliftBackend";

int fail(et::Error error) {
    et::BackendOption option{"last_error", Text{}};
    const bool has_text = et::get_option(backend, {&option, 1}) == et::Error::Ok;
    printf("%s: %s\n", et::to_string(error),
           has_text ? std::get_if<Text>(&option.value)->data() : "");
    return 1;
}

} // namespace

int main(int argc, char **argv) {
    std::vector<et::BackendOption> for_process, for_load;
    for (int i = 2; i < argc; i++) {
        et::BackendOption option;
        Text value{};
        if (sscanf(argv[i], "%*[a-z]:%63[^=]=%255s", option.key, value.data()) != 2)
            return 2;
        option.value = value;
        (*argv[i] == 's' ? for_process : for_load).push_back(option);
    }
    et::runtime_init();
    et::LoadBackendOptionsMap options;
    executorch::extension::Module model(argv[1]);
    et::Error error = et::set_option(backend, {for_process.data(), for_process.size()});
    if (error == et::Error::Ok)
        error = options.set_options(backend, {for_load.data(), for_load.size()});
    if (error == et::Error::Ok)
        error = model.load_forward(nullptr, nullptr, &options);
    if (error != et::Error::Ok)
        return fail(error);

    const auto sizes = model.method_meta("forward")->input_tensor_meta(0)->sizes();
    const auto outputs = model.forward(executorch::extension::ones({sizes.begin(), sizes.end()}));
    if (!outputs.ok())
        return fail(outputs.error());
    const auto &result = outputs->front().toTensor();
    for (ptrdiff_t i = 0; i < result.numel(); i++)
        printf("%g\n", result.const_data_ptr<float>()[i]);
    return 0;
}
