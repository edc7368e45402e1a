// HexliftBackend for ExecuTorch's runtime: it finds a delegate's bundle, and runs it.
//
// This file needs only the public headers of both, so an app may also compile it itself.
#include <executorch/runtime/backend/interface.h>
#include <executorch/runtime/platform/platform.h>
#include <executorch/runtime/platform/runtime.h>

#include <algorithm>
#include <array>
#include <cstdarg>
#include <cstdio>
#include <cstring>
#include <mutex>
#include <new>

#include "hexlift/bundle.h"

#define TRY(call)                         \
    do {                                  \
        const hl_status status_ = (call); \
        if (status_ != HL_OK)             \
            return status_;               \
    } while (0)

#define EXPORT_AGAIN "copy or export the .pte again"

namespace {

namespace et = executorch::runtime;
using executorch::aten::ScalarType;
using executorch::aten::Tensor;

// --- Failing ---

__attribute__((format(printf, 3, 4))) hl_status fail(hl_error *err, hl_status status,
                                                     const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(err->message, sizeof err->message, format, arguments);
    va_end(arguments);
    return status;
}

// ExecuTorch hands the app only a code, so the message is kept for get_option.
thread_local hl_error last_error;

// `if_invalid` says whose fault HL_INVALID is: the file's, or the caller's.
et::Error report(hl_status status, const hl_error &err, et::Error if_invalid) {
    if (status == HL_OK)
        return et::Error::Ok;
    last_error = err;
    // ET_LOG would cut the message short, and release builds of ExecuTorch leave it out.
    std::array<char, sizeof err + 32> line{};
    snprintf(line.data(), line.size(), "hexlift: error: %s", err.message);
    et::runtime_init();
    et::pal_emit_log_message(et::pal_current_ticks(), et_pal_log_level_t::kError, "HexliftBackend",
                             "", 0, line.data(), strlen(line.data()));
    switch (status) {
    case HL_INVALID:
        return if_invalid;
    case HL_UNSUPPORTED:
        return et::Error::DelegateInvalidCompatibility;
    case HL_NO_MEMORY:
        return et::Error::DelegateMemoryAllocationFailed;
    case HL_UNAVAILABLE:
        return et::Error::AccessFailed;
    default:
        return et::Error::Internal;
    }
}

template <typename T, void (*destroy)(T *)> struct Owned {
    T *pointer = nullptr;

    Owned() = default;
    Owned(const Owned &) = delete;
    Owned &operator=(const Owned &) = delete;
    ~Owned() {
        destroy(pointer);
    }
};

// --- Options ---

using Text = std::array<char, et::kMaxOptionValueLength + 1>;

Text text_of(const void *data, size_t bytes) {
    Text text{};
    std::copy_n(static_cast<const char *>(data), std::min(bytes, text.size() - 1), text.data());
    return text;
}

hl_status apply(hl_options *options, const et::BackendOption &option, hl_error *err) {
    Text value{};
    if (const auto *text = std::get_if<std::array<char, et::kMaxOptionValueLength>>(&option.value))
        value = text_of(text->data(), text->size());
    else if (const int *number = std::get_if<int>(&option.value))
        snprintf(value.data(), value.size(), "%d", *number);
    else if (const bool *is_on = std::get_if<bool>(&option.value))
        snprintf(value.data(), value.size(), "%d", *is_on);
    return hl_options_set(options, text_of(option.key, sizeof option.key).data(), value.data(),
                          err);
}

// A model's file must not choose the files that an app loads or writes, nor the chip that it is on.
bool file_may_set(const char *name) {
    for (size_t i = 0; const hl_option_info *info = hl_option_at(i); i++) {
        if (strcmp(info->name, name) != 0)
            continue;
        const std::array kinds{"DIR", "FILE", "LIST", "NAME"};
        return std::none_of(kinds.begin(), kinds.end(),
                            [info](const char *kind) { return strcmp(info->values, kind) == 0; });
    }
    return false;
}

hl_status apply(hl_options *options, const et::CompileSpec &spec, hl_error *err) {
    if (!file_may_set(spec.key))
        return fail(err, HL_UNSUPPORTED,
                    "the .pte sets '%.64s', which hexlift %s does not take from a file; upgrade "
                    "hexlift, or " EXPORT_AGAIN,
                    spec.key, hl_version());
    return hl_options_set(options, spec.key, text_of(spec.value.buffer, spec.value.nbytes).data(),
                          err);
}

// What set_option has been given, in order, for the methods that are loaded from then on.
class ProcessOptions {
  public:
    // It takes all of them or none.
    hl_status set(et::Span<et::BackendOption> given, hl_error *err) {
        Owned<hl_options, hl_options_destroy> trial;
        TRY(hl_options_create(&trial.pointer, err));
        for (const et::BackendOption &option : given)
            TRY(apply(trial.pointer, option, err));
        const std::scoped_lock held(lock_);
        const auto is_replaced = [given](const et::BackendOption &old) {
            return std::any_of(given.begin(), given.end(), [&old](const et::BackendOption &option) {
                return strncmp(old.key, option.key, sizeof old.key) == 0;
            });
        };
        const auto first = items_.begin(), end = first + static_cast<ptrdiff_t>(count_);
        const auto replaced = static_cast<size_t>(std::count_if(first, end, is_replaced));
        if (count_ - replaced + given.size() > items_.size())
            return fail(err, HL_INVALID, "set_option holds %zu options at most", items_.size());
        std::copy(given.begin(), given.end(), std::remove_if(first, end, is_replaced));
        count_ += given.size() - replaced;
        return HL_OK;
    }

    // Goes on top of the variables and hexlift.cfg.
    hl_status load(hl_options *options, hl_error *err) const {
        TRY(hl_options_load(options, nullptr, err));
        const std::scoped_lock held(lock_);
        for (size_t i = 0; i < count_; i++)
            TRY(apply(options, items_[i], err));
        return HL_OK;
    }

  private:
    mutable std::mutex lock_;
    std::array<et::BackendOption, 64> items_{};
    size_t count_ = 0;
};

// Gives a value in the type that the caller has left in `option`.
hl_status give(const char *value, et::BackendOption &option, hl_error *err) {
    char *end = nullptr;
    if (auto *text = std::get_if<std::array<char, et::kMaxOptionValueLength>>(&option.value)) {
        size_t length = strnlen(value, text->size() - 1);
        while (length > 0 && (value[length] & 0xc0) == 0x80) // It is cut between characters.
            length--;
        *std::copy_n(value, length, text->data()) = '\0';
        return HL_OK;
    }
    if (bool *is_on = std::get_if<bool>(&option.value)) {
        *is_on = strcmp(value, "true") == 0;
        if (*is_on || strcmp(value, "false") == 0)
            return HL_OK;
    } else if (int *number = std::get_if<int>(&option.value)) {
        *number = static_cast<int>(strtol(value, &end, 10));
        if (*value && !*end)
            return HL_OK;
    }
    return fail(err, HL_INVALID, "%.64s is '%.64s'; ask for it as text", option.key, value);
}

// --- Delegates ---

// A delegate's own bytes are three texts, each ending with a NUL.
struct Payload {
    const char *format, *key, *graph;
};

hl_status read_payload(const et::FreeableBuffer &bytes, Payload *out, hl_error *err) {
    const auto *at = static_cast<const char *>(bytes.data());
    size_t left = bytes.size();
    for (const char **field : {&out->format, &out->key, &out->graph}) {
        const size_t length = left > 0 ? strnlen(at, left) : 0;
        if (length == left)
            return fail(err, HL_INVALID, "a delegate's payload is damaged; " EXPORT_AGAIN);
        *field = at;
        at += length + 1;
        left -= length + 1;
        if (strcmp(out->format, "hexlift 1") != 0)
            return fail(err, HL_UNSUPPORTED,
                        "a delegate's payload is damaged, or newer than hexlift %s; upgrade "
                        "hexlift, or " EXPORT_AGAIN,
                        hl_version());
    }
    return HL_OK;
}

hl_status load_bundle(const et::BackendInitContext &context, const et::FreeableBuffer &processed,
                      hl_bundle **out_bundle, hl_error *err) {
    Payload payload{};
    TRY(read_payload(processed, &payload, err));
    const et::NamedDataMap *store = context.get_named_data_map();
    const et::Result<et::FreeableBuffer> data =
        store ? store->get_data(payload.key) : et::Result<et::FreeableBuffer>(et::Error::NotFound);
    if (!data.ok())
        return fail(err,
                    data.error() == et::Error::MemoryAllocationFailed ? HL_NO_MEMORY : HL_INVALID,
                    "cannot read a delegate's bundle from the .pte (error 0x%x); " EXPORT_AGAIN,
                    static_cast<unsigned>(data.error()));
    return hl_bundle_decode_named(data->data(), data->size(), payload.graph, out_bundle, err);
}

struct Argument {
    hl_shape shape;
    bool is_truth;
};

ScalarType scalar_type(const Argument &argument) {
    switch (argument.shape.type) {
    case HL_F32:
        return ScalarType::Float;
    case HL_F16:
        return ScalarType::Half;
    case HL_U8:
        return argument.is_truth ? ScalarType::Bool : ScalarType::Byte;
    case HL_I8:
        return ScalarType::Char;
    case HL_U16:
        return ScalarType::UInt16;
    case HL_I16:
        return ScalarType::Short;
    case HL_I32:
        return ScalarType::Int;
    case HL_I64:
        return ScalarType::Long;
    default:
        return ScalarType::Undefined;
    }
}

// A port has its axes in the order of memory. Where those of size 1 stand does not matter.
bool fits(const Tensor &tensor, const Argument &argument) {
    const int64_t *next = argument.shape.dims, *end = next + argument.shape.rank;
    const auto is_long = [](int64_t size) { return size != 1; };
    for (const auto axis : tensor.dim_order()) {
        if (axis >= tensor.dim())
            return false;
        if (!is_long(tensor.size(axis)))
            continue;
        next = std::find_if(next, end, is_long);
        if (next == end || *next != tensor.size(axis))
            return false;
        next++;
    }
    return std::none_of(next, end, is_long) && tensor.scalar_type() == scalar_type(argument) &&
           tensor.nbytes() == hl_shape_bytes(&argument.shape) && tensor.const_data_ptr();
}

// It lies in the method's memory, as do its arrays.
class Delegate {
  public:
    hl_status start(const hl_options *options, const hl_bundle *bundle, et::MemoryAllocator *memory,
                    hl_error *err) {
        while (hl_bundle_input(bundle, inputs_))
            inputs_++;
        for (count_ = inputs_; hl_bundle_output(bundle, count_ - inputs_);)
            count_++;
        arguments_ = memory->allocateList<Argument>(count_);
        data_ = memory->allocateList<void *>(count_);
        if (!arguments_ || !data_)
            return fail(err, HL_NO_MEMORY, "the method's allocator is full; make it larger");
        for (size_t i = 0; i < count_; i++) {
            const hl_port *port =
                i < inputs_ ? hl_bundle_input(bundle, i) : hl_bundle_output(bundle, i - inputs_);
            arguments_[i] = {port->shape, port->is_truth};
        }
        TRY(hl_backend_share(options, &backend_.pointer, err));
        return hl_runner_create(backend_.pointer, bundle, &runner_.pointer, err);
    }

    hl_status run(et::Span<et::EValue *> values, hl_error *err) {
        if (values.size() != count_)
            return fail(err, HL_INVALID,
                        "a delegate has %zu arguments, and its bundle %zu; " EXPORT_AGAIN,
                        values.size(), count_);
        for (size_t i = 0; i < count_; i++) {
            if (!values[i]->isTensor() || !fits(values[i]->toTensor(), arguments_[i]))
                return fail(err, HL_INVALID,
                            "%s %zu of a delegate lacks data, or the type, sizes or order of axes "
                            "that it was exported with",
                            i < inputs_ ? "input" : "output", 1 + (i < inputs_ ? i : i - inputs_));
            data_[i] = values[i]->toTensor().mutable_data_ptr();
        }
        return hl_runner_run(runner_.pointer, data_, data_ + inputs_, err);
    }

  private:
    // They are destroyed from the last to the first.
    Owned<hl_backend, hl_backend_destroy> backend_;
    Owned<hl_runner, hl_runner_destroy> runner_;
    Argument *arguments_ = nullptr; // The inputs, and then the outputs.
    void **data_ = nullptr;
    size_t inputs_ = 0, count_ = 0;
};

class HexliftBackend final : public et::BackendInterface {
  public:
    bool is_available() const override {
        return true; // Otherwise ExecuTorch would not let init say what is missing.
    }

    et::Result<et::DelegateHandle *> init(et::BackendInitContext &context,
                                          et::FreeableBuffer *processed,
                                          et::ArrayRef<et::CompileSpec> specs) const override {
        hl_error err{};
        Owned<hl_bundle, hl_bundle_destroy> bundle;
        hl_status status = load_bundle(context, *processed, &bundle.pointer, &err);
        processed->Free();
        if (status != HL_OK)
            return report(status, err, et::Error::InvalidProgram);
        Delegate *delegate = nullptr;
        status = start(context, specs, bundle.pointer, &delegate, &err);
        if (status == HL_OK)
            return delegate;
        destroy(delegate);
        return report(status, err, et::Error::InvalidArgument);
    }

    et::Error execute(et::BackendExecutionContext &, et::DelegateHandle *handle,
                      et::Span<et::EValue *> values) const override {
        hl_error err;
        return report(static_cast<Delegate *>(handle)->run(values, &err), err,
                      et::Error::InvalidArgument);
    }

    void destroy(et::DelegateHandle *handle) const override {
        if (handle)
            static_cast<Delegate *>(handle)->~Delegate();
    }

    et::Error set_option(et::BackendOptionContext &,
                         const et::Span<et::BackendOption> &options) override {
        hl_error err;
        return report(process_.set(options, &err), err, et::Error::InvalidArgument);
    }

    et::Error get_option(et::BackendOptionContext &,
                         et::Span<et::BackendOption> &options) override {
        hl_error err;
        hl_status status = HL_OK;
        for (size_t i = 0; status == HL_OK && i < options.size(); i++)
            status = get(options[i], &err);
        return report(status, err, et::Error::InvalidArgument);
    }

  private:
    // Each source of options wins over those before it.
    hl_status start(et::BackendInitContext &context, et::ArrayRef<et::CompileSpec> specs,
                    const hl_bundle *bundle, Delegate **out_delegate, hl_error *err) const {
        Owned<hl_options, hl_options_destroy> options;
        TRY(hl_options_create(&options.pointer, err));
        for (const et::CompileSpec &spec : specs)
            TRY(apply(options.pointer, spec, err));
        TRY(process_.load(options.pointer, err));
        for (const et::BackendOption &option : context.runtime_specs())
            TRY(apply(options.pointer, option, err));
        et::MemoryAllocator *memory = context.get_runtime_allocator();
        auto *room = memory->allocateInstance<Delegate>();
        if (!room)
            return fail(err, HL_NO_MEMORY, "the method's allocator is full; make it larger");
        *out_delegate = new (room) Delegate;
        return (*out_delegate)->start(options.pointer, bundle, memory, err);
    }

    hl_status get(et::BackendOption &option, hl_error *err) const {
        const Text name = text_of(option.key, sizeof option.key);
        if (strcmp(name.data(), "last_error") == 0)
            return give(last_error.message, option, err);
        Owned<hl_options, hl_options_destroy> options;
        TRY(hl_options_create(&options.pointer, err));
        TRY(process_.load(options.pointer, err));
        const char *value = hl_options_get(options.pointer, name.data());
        return value ? give(value, option, err)
                     : fail(err, HL_INVALID, "there is no option '%s'", name.data());
    }

    ProcessOptions process_;
};

// NOLINTBEGIN(bugprone-throwing-static-initialization): this is how ExecuTorch finds a backend.
HexliftBackend backend;
[[maybe_unused]] const et::Error registered = et::register_backend({"HexliftBackend", &backend});
// NOLINTEND(bugprone-throwing-static-initialization)

} // namespace
